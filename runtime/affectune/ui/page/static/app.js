// What the page knows and how old that is; the rating pad and the keys.

import {
  $, AXES, POINTS, drawGuide, drawReading, drawSensors, drawTraces, place, ratingAt, setText, show,
} from "./draw.js";
import { listen, recall, remember, send } from "./link.js";

const SHORTEST_SPAN = 120;
// The second half of a double tap must not land on whatever has taken the first one's place.
const SETTLE_MS = 700;
const ARROWS = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, 0.1], ArrowDown: [0, -0.1] };
const STATUS = { live: "Live", empty: "No signal", silent: "No answer", refused: "Open the new link", ended: "Ended" };
const pad = $("#pad"), plane = $("#plane");

// The device's last update, and the points of each span of its run.
let latest = null, traces = {};
// Why the device is not heard, if it is not; and whether the last row is young enough to be the present.
let loss = null, fresh = false, ageTimer;
let placed = false, pending = false, settling = false, settleTimer;

function receive(update) {
  const before = latest;
  [latest, loss] = [update, update.ended ? "ended" : null];
  if (update.run !== before?.run) {
    [traces, placed] = [{}, false];
    say("", "");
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
  const points = lists.map(([number, valence, valence_sd, arousal, arousal_sd, state]) => (
    { number, valence, valence_sd, arousal, arousal_sd, state }));
  const kept = (traces[span] ?? []).filter(({ number }) => number < points[0].number);
  traces[span] = [...kept, ...points].filter(({ number }) => number >= points.at(-1).number - POINTS);
}

function sensorsNow() {
  const vouchedFor = !loss && (fresh || latest.guide);
  return (latest.guide ?? latest).sensors.map(([signal, title, quality, grade, word]) => (
    vouchedFor ? { signal, title, quality, grade, word } : { signal, title, quality: 0, grade: "lost", word: "no signal" }));
}

function statusNow(sensors) {
  const phase = latest?.guide?.phase ?? "reading";
  if (phase === "done" || phase === "closed") return "ended";
  // Some of the guide's screens list no sensors.
  const unlisted = !sensors.length && phase !== "reading" && phase !== "check";
  return loss ?? (unlisted || sensors.some(({ grade }) => grade !== "lost") ? "live" : "empty");
}

function draw() {
  const sensors = latest ? sensorsNow() : [], status = statusNow(sensors);
  document.body.dataset.link = status;
  setText($("#status"), STATUS[status]);
  if (!latest) return;
  const { person, time, guide } = latest, present = fresh && !loss;
  document.body.dataset.phase = guide?.phase ?? "reading";
  setText($("#person"), guide ? `Calibrating ${person}` : person ? `Tuned to ${person}` : "Generic model");
  setText($("#clock"), clock(time));
  show($("#guide"), guide);
  show($("#controls"), guide && loss !== "ended");
  show(pad, loss !== "ended" && (guide ? guide.phase === "rate" : latest.corrections));
  plane.tabIndex = pad.hidden ? -1 : 0;
  drawSensors(sensors, present ? latest.measures : {});
  if (guide) {
    drawGuide(guide);
  } else {
    const recent = traces[SHORTEST_SPAN], span = $("#spans :checked");
    drawReading(recent, present ? recent.at(-1) : null, latest.encoders);
    drawTraces(traces[span.value]);
    setText($("#ago"), span.dataset.ago);
  }
  drawPad();
}

function clock(time) {
  const [hours, minutes, seconds] = [time / 3600, time / 60 % 60, time % 60].map(Math.floor);
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds)}`;
}

// `aria-disabled`, since a button that is `disabled` drops the keyboard's focus.
function drawPad() {
  place($("#mark"), rating());
  show($("#mark"), placed && !pad.hidden);
  setText($("#confirm"), latest.guide ? "Confirm" : "This is how I feel now");
  const unavailable = { confirm: !placed, undo: !latest.undoable };
  for (const button of document.querySelectorAll("button")) {
    button.classList.toggle("off", Boolean(unavailable[button.id] || pending));
    button.setAttribute("aria-disabled", button.classList.contains("off") || settling);
  }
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

// Each press names the moment that it answers, and the device refuses it if that moment has passed.
async function press(action) {
  if (pending) return;
  const { run, time, undoable, guide } = latest;
  pending = true;
  say("Sending…", "pending");
  drawPad();
  const { done, text } = await send({ action, run, time, turn: guide?.turn, correction: undoable, ...rating() });
  pending = false;
  if (done && action === "correct") placed = false;
  say(text, done ? "" : "refused");
  settle();
  drawPad();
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

function confirmRating() {
  if (placed) press(latest.guide ? "rate" : "correct");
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
  if (event.key === "Enter") return event.repeat || settling || confirmRating();
  const [right, up] = ARROWS[event.key], { valence, arousal } = rating();
  setRating(valence + right, arousal + up);
});
pad.addEventListener("input", () => setRating(...Object.values(rating())));
pad.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  if (!target.matches("button[aria-disabled=false]")) return;
  if (target.id === "confirm") confirmRating();
  else press(target.dataset.action ?? target.id);
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const action = latest?.guide?.keys[event.key];
  if (action && !settling && !(event.key === "Enter" && event.target.closest("button, form"))) press(action);
});
$("#spans").addEventListener("change", draw);
listen(receive, lose);
