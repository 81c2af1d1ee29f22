// Drawing only. Text from the device is always set as text, never as markup.

export const $ = (selector) => document.querySelector(selector);
export const AXES = ["valence", "arousal"];
// In a trace, however long its span.
export const POINTS = 240;
const TRAIL_POINTS = 60;
// 80% of a normal distribution lies within this many deviations.
const RANGE = 1.28;
// From the middle of the plane to its edge, where 100 stands for 1.
const PLANE_EDGE = 112;

const clamp = (value) => Math.max(-1, Math.min(1, value));
const signed = (value) => (value < -0.005 ? "−" : "+") + Math.abs(value).toFixed(2);
const onPlane = ({ valence, arousal }) => [100 * valence, -100 * arousal];
const isPlaced = (point) => AXES.every((axis) => typeof point?.[axis] === "number");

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
function trail(points) {
  return points.flatMap((point, index) => {
    if (!isPlaced(point)) return [];
    const [x, y] = onPlane(point);
    const [from, to] = [points[index - 1], points[index + 1]]
      .map((other) => onPlane(isPlaced(other) ? other : point))
      .map(([otherX, otherY]) => [(x + otherX) / 2, (y + otherY) / 2]);
    const fresh = 1 - (points.length - 1 - index) / TRAIL_POINTS;
    return svg("path", { d: `M${from}Q${x},${y} ${to}`, "stroke-opacity": 0.8 * fresh ** 1.4, "stroke-width": 0.3 + fresh });
  });
}

// `now` is the last of the points, or null if that one is too old to pass for the present.
export function drawReading(points, now, encoders) {
  const known = AXES.filter((axis) => typeof now?.[axis] === "number");
  $("#trail").replaceChildren(...(now ? trail(points.slice(-TRAIL_POINTS)) : []));
  const own = Object.entries(now ? encoders : {}).map(([name, [valence, arousal]]) => ({ name, valence, arousal }));
  setChildren($("#own"), own.length > 1 ? own.filter(isPlaced) : [], (encoder) => {
    const [x, y] = onPlane(encoder);
    return [svg("circle", { cx: x, cy: y, r: 1.3 }), svg("text", { x, y: y - 3 }, encoder.name)];
  });
  show($("#point"), known.length);
  show($("#silence"), !known.length);
  if (known.length) {
    // An axis that cannot be read could be anywhere.
    place($("#point"), { valence: now.valence ?? 0, arousal: now.arousal ?? 0 });
    $("#spread").setAttribute("rx", 100 * RANGE * (now.valence_sd ?? 1));
    $("#spread").setAttribute("ry", 100 * RANGE * (now.arousal_sd ?? 1));
  }
  for (const axis of AXES) {
    setText($(`#${axis} .value`), known.includes(axis) ? signed(now[axis]) : "–");
    setText($(`#${axis} .spread`), known.includes(axis) ? `± ${(RANGE * now[`${axis}_sd`]).toFixed(2)}` : "");
  }
  $("#state").dataset.state = now?.state ?? "";
  setText($("#state"), now?.state ?? "no clear state");
}

// The stretches of neighbouring points that share a value, null aside. A time without a signal stays a gap.
function stretches(points, valueOf) {
  const found = [];
  for (const point of points.filter((each) => valueOf(each) !== null)) {
    const last = found.at(-1)?.at(-1);
    if (last?.number === point.number - 1 && valueOf(last) === valueOf(point)) found.at(-1).push(point);
    else found.push([point]);
  }
  return found;
}

export function drawTraces(points) {
  const x = (point) => point.number - points.at(-1).number;
  for (const axis of AXES) {
    const edge = (stretch, side) => stretch.map(
      (point) => `${x(point)},${-clamp(point[axis] + side * RANGE * point[`${axis}_sd`]).toFixed(3)}`);
    const read = stretches(points, (point) => (point[axis] === null ? null : true));
    // The closing stroke of no length makes a lone point show.
    const path = (outline) => read.map((stretch) => `M${outline(stretch).join("L")}h0`).join("");
    $(`#${axis} .line`).setAttribute("d", path((stretch) => edge(stretch, 0)));
    $(`#${axis} .band`).setAttribute("d", path((stretch) => [...edge(stretch, 1), ...edge(stretch, -1).reverse()]));
  }
  const states = stretches(points, (point) => point.state).map((each) => [each[0].state, x(each[0]) - 1, each.length]);
  setChildren($("#ribbon"), states, ([state, left, width]) => {
    const bar = svg("rect", { "data-state": state, x: left, width, height: 1 });
    bar.append(svg("title", {}, state));
    return bar;
  });
}

export function drawSensors(sensors, measures) {
  setChildren($("#sensors"), sensors, ({ signal, title, quality, grade, word }) => {
    const bar = html("i", "");
    bar.style.width = `${100 * quality}%`;
    const item = html("li", grade, html("b", "", title), html("span", "word", word), html("span", "bar", bar));
    item.dataset.signal = signal;
    return item;
  });
  setChildren($("#measures"), Object.entries(measures), ([title, value]) => (
    html("div", "", html("dt", "", title), html("dd", "", value))));
  show($("#quality"), sensors.length);
  // On a phone the list is out of sight, so an empty plane gives the first reason itself.
  setText($("#why"), sensors.find(({ grade }) => grade === "unusable")?.word ?? "");
}

export function drawGuide(guide) {
  const { phase, step, steps } = guide;
  setText($("#step"), step ? `Step ${step} of ${steps} · ` : "");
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
