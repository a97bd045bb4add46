// A slider over a list of stops, a box for any value between the limits, and the value in words.
const [slider, box, words] = ["[type=range]", "[type=number]", ".words"].map((part) => element.querySelector(part));
const { stops, phrases, scientific, limits } = constants;
const PAUSE_MS = 150; // A drag paints where it rests, not at its first step.
let pause;

const written = (value) => (scientific ? value.toExponential().replace("e+0", "").replace("+", "") : String(value));

function nearest(values, value) {
  const distances = values.map((other) => Math.abs(scientific ? Math.log(other / value) : other - value));
  return distances.indexOf(Math.min(...distances));
}

function show(value) {
  box.value = written(value);
  words.textContent = phrases[nearest(phrases.map(([at]) => at), value)][1];
  words.classList.remove("problem");
  if (!slider) return;
  slider.value = nearest(stops, value);
  slider.setAttribute("aria-valuetext", `${box.value}: ${words.textContent}`);
}

function choose(value) {
  clearTimeout(pause);
  show((props.value = value));
}

slider?.addEventListener("input", () => {
  show(stops[slider.value]);
  clearTimeout(pause);
  pause = setTimeout(() => choose(stops[slider.value]), PAUSE_MS);
});
slider?.addEventListener("change", () => choose(stops[slider.value]));
box.addEventListener("change", () => {
  if (box.checkValidity()) return choose(box.valueAsNumber);
  show(props.value);
  words.textContent = `Give a ${box.step === "1" ? "whole " : ""}number from ${limits.map(written).join(" to ")}`;
  words.classList.add("problem");
});
element.querySelector(".next")?.addEventListener("click", () => choose((props.value + 1) % (limits[1] + 1)));
element.querySelector(".compare")?.addEventListener("click", () => trigger("expand"));
watch("value", () => show(props.value));
show(props.value);
