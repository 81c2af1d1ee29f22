// Drawing only. Text from the device is always set as text, never as markup.

export const $ = (selector) => document.querySelector(selector);
export const AXES = ["valence", "arousal"];
const TRAIL_SECONDS = 30;
// A step of a trace is drawn faint if less than this share of it was read.
const THIN_SHARE = 0.25;
// In a trace's own units.
const TRACE_WIDTH = 1000;
// Each encoder's mark on the plane, which the legend names: words there would print over each other.
const SHAPES = ["○", "□", "△", "◇"];
// 80% of a normal distribution lies within this many deviations.
const RANGE = 1.28;
// From the middle of the plane to its edge, where 100 stands for 1.
const PLANE_EDGE = 112;

const clamp = (value) => Math.max(-1, Math.min(1, value));
const signed = (value) => (value < -0.005 ? "−" : "+") + Math.abs(value).toFixed(2);
const onPlane = ({ valence, arousal }) => [100 * valence, -100 * arousal];
const isPlaced = (point) => AXES.every((axis) => typeof point?.[axis] === "number");

// By the device's clock, which its diary keeps too.
export const clock = (unix, zone) => new Date(1000 * (unix + zone)).toISOString().slice(11, 19);

export function show(element, shown) {
  element.toggleAttribute("hidden", !shown);
}

export function setText(element, text) {
  // A screen reader would repeat unchanged text.
  if (element.textContent !== text) element.textContent = text;
}

// Unchanged children stay, and with them the focus.
function setChildren(element, data, build) {
  const drawn = JSON.stringify(data);
  if (element.drawn !== drawn) element.replaceChildren(...data.flatMap(build));
  element.drawn = drawn;
}

function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function marked(element, data) {
  Object.assign(element.dataset, data);
  return element;
}

function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

export function place(element, at) {
  element.setAttribute("transform", `translate(${onPlane(at)})`);
}

export function ratingAt({ clientX, clientY }) {
  const { left, top, width, height } = $("#plane").getBoundingClientRect();
  const [x, y] = [(clientX - left) / width, (clientY - top) / height];
  return [(2 * x - 1) * PLANE_EDGE / 100, (1 - 2 * y) * PLANE_EDGE / 100];
}

// A curve bends round each point, from halfway to the one before to halfway to the next. Older ones fade.
function trail(points, now) {
  const recent = points.filter((point) => isPlaced(point) && point.end > now - TRAIL_SECONDS);
  return stretches(recent, () => true).flatMap((stretch) => stretch.map((point, index) => {
    const [x, y] = onPlane(point);
    const [from, to] = [stretch[index - 1], stretch[index + 1]]
      .map((other) => onPlane(other ?? point))
      .map(([otherX, otherY]) => [(x + otherX) / 2, (y + otherY) / 2]);
    const fresh = 1 - (now - point.end) / TRAIL_SECONDS;
    return svg("path", { d: `M${from}Q${x},${y} ${to}`, "stroke-opacity": 0.8 * fresh ** 1.4, "stroke-width": 0.3 + fresh });
  }));
}

// `row` is null if the last one is too old to pass for the present.
export function drawReading(row, points, now) {
  const known = AXES.filter((axis) => typeof row?.[axis] === "number");
  $("#trail").replaceChildren(...(row ? trail(points, now) : []));
  const encoders = Object.entries(row?.encoders ?? {}).map(([name, [valence, arousal]]) => ({ name, valence, arousal }));
  const own = encoders.length > 1 ? encoders.filter(isPlaced) : [];
  setChildren($("#own"), own, (encoder, index) => {
    const [x, y] = onPlane(encoder);
    return svg("text", { x, y }, SHAPES[index % SHAPES.length]);
  });
  setText($("#encoders"), own.map(({ name }, index) => `${SHAPES[index % SHAPES.length]}\u00a0${name}`).join("\u2003"));
  show($("#point"), known.length);
  show($("#silence"), !known.length);
  if (known.length) {
    // An axis that cannot be read could be anywhere.
    place($("#point"), { valence: row.valence ?? 0, arousal: row.arousal ?? 0 });
    $("#spread").setAttribute("rx", 100 * RANGE * (row.valence_sd ?? 1));
    $("#spread").setAttribute("ry", 100 * RANGE * (row.arousal_sd ?? 1));
  }
  for (const axis of AXES) {
    setText($(`#${axis} .value`), known.includes(axis) ? signed(row[axis]) : "–");
    setText($(`#${axis} .spread`), known.includes(axis) ? `± ${(RANGE * row[`${axis}_sd`]).toFixed(2)}` : "");
  }
  drawWords(row, known.length);
}

function drawWords(row, isRead) {
  const [word, caption] = row?.state ? [row.state, "The word is slow: the point runs ahead of it."]
    : isRead ? ["getting a feel for it", "A word comes once there is more to go on."] : ["nothing is read now", ""];
  setText(marked($("#state"), { state: row?.state ?? "" }), word);
  setText($("#caption"), caption);
  setText(marked($("#mood b"), { state: row?.mood ?? "" }), row?.mood ?? "");
  show($("#mood"), row?.mood);
}

// The stretches of neighbouring points that share a value. A time without a reading stays a gap.
function stretches(points, valueOf) {
  const found = [];
  for (const point of points) {
    const last = found.at(-1)?.at(-1);
    if (last?.end === point.start && valueOf(last) === valueOf(point)) found.at(-1).push(point);
    else found.push([point]);
  }
  return found;
}

// The `span` seconds up to `now`, with a time every `tick` seconds. `chosen` is the moment that is to be rated.
export function drawTraces(points, { span, tick, now, zone, isLive, chosen }) {
  const x = (time) => Math.round(10 * TRACE_WIDTH * Math.max(0, Math.min(1, 1 + (time - now) / span))) / 10;
  const isThin = (point) => point.seconds < THIN_SHARE * (Math.min(point.end, now) - point.start);
  const last = Math.floor((now + zone) / tick) * tick - zone;
  const ticks = Array.from({ length: span / tick }, (_, back) => last - back * tick);
  for (const axis of AXES) {
    // A line runs through the middles of its steps, from the start of the first to the end of the last.
    const edge = (stretch, side) => [
      [stretch[0].start, stretch[0]], ...stretch.map((point) => [(point.start + point.end) / 2, point]),
      [stretch.at(-1).end, stretch.at(-1)],
    ].map(([time, point]) => `${x(time)},${-clamp(point[axis] + side * RANGE * point[`${axis}_sd`]).toFixed(3)}`);
    const read = stretches(points.filter((point) => point[axis] !== null), isThin);
    const [thin, solid] = [true, false].map((wanted) => read.filter(([first]) => isThin(first) === wanted));
    const paths = {
      ".line": solid.map((stretch) => edge(stretch, 0)),
      ".faint": thin.map((stretch) => edge(stretch, 0)),
      ".band": solid.map((stretch) => [...edge(stretch, 1), ...edge(stretch, -1).reverse()]),
      ".rules": [["0,0", `${TRACE_WIDTH},0`], ...ticks.map((time) => [`${x(time)},-1`, `${x(time)},1`])],
      ".chosen": chosen ? [[`${x(chosen.start)},-1V1H${x(chosen.end)}V-1`]] : [],
    };
    for (const [name, outlines] of Object.entries(paths)) {
      $(`#${axis} ${name}`).setAttribute("d", outlines.map((outline) => `M${outline.join("L")}`).join(""));
    }
  }
  const states = stretches(points.filter(({ state }) => state), (point) => `${point.state} ${isThin(point)}`);
  $("#ribbon").replaceChildren(...states.map((each) => svg("rect", {
    "data-state": each[0].state, class: isThin(each[0]) ? "faint" : "", height: 1,
    x: x(each[0].start), width: x(each.at(-1).end) - x(each[0].start),
  })));
  const words = [...new Set(states.map(([first]) => first.state))].sort();
  setChildren($("#key"), [...words, ...(points.some(isThin) ? [""] : [])], (state) => (
    marked(html("span", "", state || "faint: little was read"), { state })));
  const label = (time) => clock(time, zone).slice(0, tick < 60 ? 8 : 5);
  // A time too near either end would print over what stands there.
  const labels = ticks.filter((time) => x(time) > 0.06 * TRACE_WIDTH && x(time) < 0.78 * TRACE_WIDTH).map((time) => {
    const element = html("span", "", label(time));
    element.style.left = `${100 * x(time) / TRACE_WIDTH}%`;
    return element;
  });
  $("#times").replaceChildren(...labels, html("b", "", isLive ? "now" : label(now)));
}

export function drawSensors(sensors, measures) {
  setChildren($("#sensors"), sensors, ({ signal, title, quality, grade, word }) => {
    const bar = html("i", "");
    bar.style.width = `${100 * quality}%`;
    return marked(html("li", grade, html("b", "", title), html("span", "word", word), html("span", "meter", bar)), { signal });
  });
  setChildren($("#measures"), Object.entries(measures), ([title, value]) => (
    html("div", "", html("dt", "", title), html("dd", "", value))));
  setText($("#advice"), sensors.map(({ advice }) => advice).join(" ").trim());
  show($("#quality"), sensors.length);
}

// Each is a name and a state. The buttons stay while the states change, so that no tap is lost.
export function drawPeople(people, shown) {
  setChildren($("#people"), people.map(([name]) => name), (name) => (
    html("label", "", Object.assign(html("input", ""), { type: "radio", name: "person", value: name }), name, html("small", ""))));
  people.forEach(([name, state], index) => {
    const label = $("#people").children[index];
    label.firstChild.checked = name === shown;
    setText(marked(label.lastChild, { state: state ?? "" }), state ?? "");
  });
  show($("#people"), people.length > 1);
}

// Each is a value and its words. A list that is being looked at holds still.
export function drawMoments(options, chosen) {
  const list = $("#when");
  if (document.activeElement === list) return;
  setChildren(list, options, ([value, words]) => new Option(words, value));
  list.value = chosen;
}

export function drawGuide(guide) {
  const { phase, step, steps } = guide;
  setText($("#step"), step ? `Step ${step} of ${steps}` : "");
  setText($("#separator"), step ? " · " : "");
  for (const part of ["heading", "text", "sentence", "warning"]) setText($(`#${part}`), guide[part]);
  setChildren($("#notes"), guide.notes, (note) => html("p", "", note));
  const stages = Array.from({ length: steps }, (_, index) => ["past", "present", ""][Math.sign(index + 1 - step) + 1]);
  setChildren($("#steps"), stages, (stage) => html("i", stage));
  $("#progress").value = guide.progress;
  show($("#progress"), phase === "record");
  // Confirm is on the pad.
  const buttons = Object.entries(guide.actions).filter(([action]) => action !== "rate");
  const advised = (action) => action === guide.keys.Enter;
  setChildren($("#controls"), buttons.map(([action, label]) => [action, label, advised(action)]), ([action, label, main]) => {
    const button = html("button", main ? "main" : "", label);
    button.dataset.action = action;
    return button;
  });
}
