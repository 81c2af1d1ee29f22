// What the page knows and how old that is; the rating pad and the keys.

import {
  $, AXES, clock, drawGuide, drawMoments, drawPeople, drawReading, drawSensors, drawTraces, place, ratingAt, setText, show,
} from "./draw.js";
import { fetchDays, follow, listen, recall, remember, send } from "./link.js";

const SHORTEST_SPAN = 120;
// The second half of a double tap must not land on whatever has taken the first one's place.
const SETTLE_MS = 700;
const NOTICE_MS = 4000, DAYS_MS = 60_000;
const ARROWS = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, 0.1], ArrowDown: [0, -0.1] };
const STATUS = { live: "Live", empty: "No signal", silent: "No answer", refused: "Open the new link", ended: "Ended" };
// What an empty plane says when no sensor is to blame.
const LOSSES = {
  silent: ["No answer from the device", "The program or the network is down. The page keeps trying."],
  refused: ["This link is out of date", "Open the one that affectune printed."],
  ended: ["The program has stopped", "The page goes on when it starts again."],
};
const pad = $("#pad"), plane = $("#plane");

// The device's last update, and the points of each span of its run.
let latest = null, traces = {};
// Why the device is not heard, if it is not; and whether the last row is young enough to be the present.
let loss = null, fresh = false, ageTimer;
let placed = false, pending = false, settling = false, settleTimer, noticeTimer;
// The moment that the user has picked to rate, if any.
let picked = null;

function receive(update) {
  const before = latest;
  [latest, loss] = [update, update.ended ? "ended" : null];
  if (update.run !== before?.run) {
    [traces, placed, picked] = [{}, false, null];
    pad.reset();
    say("", "");
    $("#diary").replaceChildren();
    loadDays();
  }
  for (const [span, points] of Object.entries(update.traces)) extend(span, points);
  fresh = update.fresh_for > 0;
  clearTimeout(ageTimer);
  if (fresh) ageTimer = setTimeout(() => { fresh = false; draw(); }, 1000 * update.fresh_for);
  const moved = update.guide && sceneOf(update) !== sceneOf(before);
  if (moved && before) settle();
  if (moved && update.guide.phase === "rate") restoreMark();
  draw();
  if (moved && update.guide.phase === "rate") plane.focus({ preventScroll: true });
}

const sceneOf = (update) => `${update?.run} ${update?.guide?.turn} ${update?.guide?.phase}`;

function lose(why) {
  if (loss !== "ended" || why === "refused") loss = why;
  draw();
}

// The new points replace those from the first of them on.
function extend(span, lists) {
  const points = lists.map(([start, end, seconds, state, valence, valence_sd, arousal, arousal_sd]) => (
    { start, end, seconds, state, valence, valence_sd, arousal, arousal_sd }));
  const kept = (traces[span] ?? []).filter(({ start }) => start < (points[0]?.start ?? Infinity));
  traces[span] = [...kept, ...points].filter(({ start, end }) => end > latest.now - span && start <= latest.now);
}

async function loadDays() {
  const { run, person, guide } = latest ?? {};
  if (!person || guide || !$("#days").open || document.hidden) return;
  const answer = await fetchDays(person);
  if (run !== latest.run) return;
  // The only markup that comes from the device, which has escaped all text in it.
  if (answer?.done) $("#diary").innerHTML = answer.text;
  else if (answer) setText($("#diary"), answer.text);
}

// Without the device nothing is known of the sensors.
function sensorsNow() {
  const sensors = loss ? [] : (latest.guide ?? latest).sensors;
  return sensors.map(([signal, title, quality, grade, word, advice]) => (fresh || latest.guide
    ? { signal, title, quality, grade, word, advice } : { signal, title, quality: 0, grade: "lost", word: "no signal" }));
}

function statusNow(sensors) {
  const phase = latest?.guide?.phase ?? "reading";
  if (phase === "done" || phase === "closed") return "ended";
  // Some of the guide's screens list no sensors.
  const unlisted = !sensors.length && phase !== "reading" && phase !== "check";
  return loss ?? (unlisted || sensors.some(({ grade }) => grade !== "lost") ? "live" : "empty");
}

const presentRow = () => (fresh && !loss ? latest.row : null);

function draw() {
  const sensors = latest ? sensorsNow() : [], status = statusNow(sensors);
  document.body.dataset.link = status;
  setText($("#status"), STATUS[status]);
  if (!latest) return;
  const { person, tuned, guide } = latest;
  document.body.dataset.phase = guide?.phase ?? "reading";
  const whose = tuned ? `Tuned to ${person}` : person ? `${person}, by the generic model` : "Generic model";
  setText($("#person"), guide ? `Calibrating ${person}` : whose);
  show($("#guide"), guide);
  show($("#controls"), guide && loss !== "ended");
  show($("#days"), tuned);
  show(pad, loss !== "ended" && (guide ? guide.phase === "rate" : latest.corrections));
  plane.tabIndex = pad.hidden ? -1 : 0;
  drawSensors(sensors, presentRow() ? latest.measures : {});
  if (guide) drawGuide(guide);
  else drawLive(sensors);
  drawPad();
}

function drawLive(sensors) {
  const { now, zone, origin, person, people } = latest, span = $("#spans :checked"), moment = momentToRate();
  drawPeople(people.map(([name, state]) => [name, fresh && !loss ? state : null]), person);
  drawReading(presentRow(), traces[SHORTEST_SPAN], now);
  const chosen = moment && !pad.hidden && { start: origin + moment[0], end: origin + moment[1] };
  drawTraces(traces[span.value], { span: Number(span.value), tick: Number(span.dataset.tick), now, zone, isLive: !loss, chosen });
  // On a phone the sensors are out of sight, so an empty plane gives the first reason itself.
  const fault = sensors.find(({ grade }) => grade === "unusable");
  const [absent, why] = LOSSES[loss] ?? ["No usable signal", fault ? `${fault.title}: ${fault.word}. ${fault.advice}` : ""];
  setText($("#absent"), absent);
  setText($("#why"), why);
}

const isReadNow = () => Object.keys(presentRow()?.encoders ?? {}).length > 0;

// As [start, end, spoken], or null for the present. While nothing is read, it is the last turn unless one is picked.
function momentToRate() {
  const moments = latest.moments ?? [];
  return picked ?? (isReadNow() ? null : moments.findLast(([, , spoken]) => spoken) ?? moments.at(-1) ?? null);
}

// `aria-disabled`, since a button that is `disabled` drops the keyboard's focus.
function drawPad() {
  place($("#mark"), rating());
  show($("#mark"), placed && !pad.hidden);
  if (latest.guide) setText($("#confirm"), "Confirm");
  else drawCorrections();
  for (const button of document.querySelectorAll("button")) {
    button.classList.toggle("off", Boolean(pending || lacking(button.id)));
    button.setAttribute("aria-disabled", button.classList.contains("off") || settling);
  }
}

function drawCorrections() {
  const { person, people, origin, zone, undoable, accuracy, moments = [] } = latest, moment = momentToRate();
  const feeling = moment ? "That is how I felt then" : "This is how I feel now";
  setText($("#confirm"), people.length > 1 ? `${person}: ${feeling}` : feeling);
  // A picked turn stays on the list as it was, even if it has gone on since.
  const listed = [...moments.filter(([start]) => start !== picked?.[0]), ...(picked ? [picked] : [])];
  const options = listed.sort(([one], [other]) => other - one).map(([start, end, spoken]) => [
    JSON.stringify([start, end, spoken]),
    `${clock(origin + start, zone)}, ${Math.ceil(end - start)} s ${spoken ? "of talk" : "without talk"}`,
  ]);
  drawMoments([...(isReadNow() || !moment ? [["null", "now"]] : []), ...options], JSON.stringify(moment));
  setText($("#undoable"), undoable ? `Undo takes back ${undoable.words}.` : "");
  setText($("#accuracy"), accuracy?.words ?? "");
  $("#accuracy").classList.toggle("weak", Boolean(accuracy?.slipped));
}

// What a button still needs, if anything.
function lacking(id) {
  if (id === "confirm" && !placed) return "First tap the plane, or move a slider.";
  return id === "undo" && !latest.undoable ? "This run has no rating to take back." : "";
}

function settle() {
  settling = true;
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => { settling = false; drawPad(); }, SETTLE_MS);
}

function say(text, tone) {
  for (const element of [$("#reply"), $("#problem")]) {
    setText(element, (element.id === "problem") === pad.hidden ? text : "");
    element.dataset.tone = tone;
  }
}

function notice(text) {
  setText($("#ignored"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText($("#ignored"), ""), NOTICE_MS);
}

// Each press names the run, the moment and the rating that it is about, so it cannot land on a later one.
async function press(name) {
  const obstacle = pending ? "The last press is still on its way, so this one did nothing."
    : settling ? "That came right after a change, so it did nothing. Press again if you meant it." : lacking(name);
  notice(obstacle);
  if (obstacle) return;
  const { run, time, undoable, guide } = latest, moment = momentToRate();
  const action = name !== "confirm" ? name : guide ? "rate" : "correct";
  pending = true;
  say("Sending…", "pending");
  drawPad();
  const about = { run, time, at: moment?.[1], turn: guide?.turn, correction: undoable?.name };
  const answer = await send({ action, ...about, ...rating() }, () => {
    say("No answer yet. The page keeps trying, so there is no need to press again.", "pending");
    return loss !== "ended";
  });
  pending = false;
  if (answer?.done && action === "correct") [placed, picked] = [false, null];
  // A guide that has ended shows its outcome.
  const unanswered = guide ? "" : "The program stopped before it answered, so that press may be lost.";
  say(answer?.text ?? unanswered, answer?.done ? "" : "refused");
  settle();
  draw();
}

const rating = () => Object.fromEntries(AXES.map((axis) => [axis, pad.elements[axis].valueAsNumber]));
const attempt = () => `${latest.run} ${latest.guide.attempt}`;

// The sliders hold the rating, and keep it within -1 to 1.
function setRating(valence, arousal) {
  pad.elements.valence.value = valence;
  pad.elements.arousal.value = arousal;
  placed = true;
  if (latest.guide) remember("mark", JSON.stringify({ attempt: attempt(), at: Object.values(rating()) }));
  drawPad();
}

// A mark stays with its recording, through a pause or a reload.
function restoreMark() {
  const kept = JSON.parse(recall("mark"));
  setRating(...(kept?.attempt === attempt() ? kept.at : latest.guide.suggestion));
}

function point(event) {
  if (!pad.hidden) setRating(...ratingAt(event));
}

// A tap, or a drag with the mouse. A swipe still scrolls a phone.
plane.addEventListener("click", point);
plane.addEventListener("pointermove", (event) => event.pointerType === "mouse" && event.buttons === 1 && point(event));
plane.addEventListener("keydown", (event) => {
  if (pad.hidden || !(event.key in ARROWS || event.key === "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.key === "Enter") return event.repeat || press("confirm");
  const [right, up] = ARROWS[event.key], { valence, arousal } = rating();
  setRating(valence + right, arousal + up);
});
pad.addEventListener("input", ({ target }) => target.type === "range" && setRating(...Object.values(rating())));
pad.addEventListener("submit", (event) => event.preventDefault());
$("#when").addEventListener("change", ({ target }) => {
  picked = JSON.parse(target.value);
  draw();
});
document.addEventListener("click", ({ target }) => target.matches("button") && press(target.dataset.action ?? target.id));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const action = latest?.guide?.keys[event.key];
  if (action && !(event.key === "Enter" && event.target.closest("button, form"))) press(action);
});
$("#people").addEventListener("change", ({ target }) => follow(target.value));
$("#spans").addEventListener("change", ({ target }) => {
  remember("span", target.value);
  draw();
});
$("#days").addEventListener("toggle", ({ target }) => {
  remember("days", target.open);
  loadDays();
});

for (const span of document.getElementsByName("span")) span.checked ||= span.value === recall("span");
$("#days").open = recall("days") === "true";
setInterval(loadDays, DAYS_MS);
listen(receive, lose);
