// Draws a mask, white on black, over a picture. The value is {picture: URL, mask: data URL or null}.
const [picture, canvas, width, eraser] = ["img", "canvas", "[type=range]", ".erase"].map((p) => element.querySelector(p));
const pen = canvas.getContext("2d", { willReadFrequently: true });
const earlier = [];
let stroke = null;

function cover(colour, operation) {
  pen.save();
  Object.assign(pen, { fillStyle: colour, globalCompositeOperation: operation });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.restore();
}

async function show() {
  const { picture: url, mask } = props.value;
  element.classList.toggle("filled", Boolean(url));
  if (!url) return;
  if (picture.getAttribute("src") !== url) earlier.length = 0;
  const drawn = Object.assign(new Image(), mask && { src: mask });
  picture.src = url;
  await Promise.all([picture.decode(), mask && drawn.decode()]);
  Object.assign(canvas, { width: picture.naturalWidth, height: picture.naturalHeight });
  cover("black", "source-over");
  if (mask) pen.drawImage(drawn, 0, 0, canvas.width, canvas.height);
}

function keep(mask) {
  earlier.push(props.value.mask);
  props.value = { ...props.value, mask };
}

function extend(event) {
  const scale = canvas.width / canvas.clientWidth;
  const size = (width.value / 100) * Math.max(canvas.width, canvas.height);
  const colour = eraser.ariaPressed === "true" ? "black" : "white";
  stroke.path.lineTo(event.offsetX * scale, event.offsetY * scale);
  stroke.path.lineTo(event.offsetX * scale + 0.01, event.offsetY * scale); // So that a tap leaves a dab.
  pen.putImageData(stroke.before, 0, 0); // The soft edge would harden if it were laid over itself.
  pen.save();
  Object.assign(pen, { lineWidth: size, lineCap: "round", lineJoin: "round", strokeStyle: colour });
  pen.filter = `blur(${size / 12}px)`;
  pen.stroke(stroke.path);
  pen.restore();
}

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  stroke = { path: new Path2D(), before: pen.getImageData(0, 0, canvas.width, canvas.height) };
  extend(event);
});
canvas.addEventListener("pointermove", (event) => {
  const across = (width.value / 100) * Math.max(canvas.clientWidth, canvas.clientHeight);
  element.querySelector(".tip").style.cssText = `left:${event.offsetX}px; top:${event.offsetY}px; width:${across}px`;
  if (stroke) extend(event);
});
canvas.addEventListener("lostpointercapture", () => {
  stroke = null;
  keep(canvas.toDataURL());
});

const tools = {
  erase: () => (eraser.ariaPressed = String(eraser.ariaPressed !== "true")),
  undo: () => earlier.length && ((props.value = { ...props.value, mask: earlier.pop() }), show()),
  invert: () => (cover("white", "difference"), keep(canvas.toDataURL())),
  wipe: () => (cover("black", "source-over"), keep(null)),
};
for (const [name, use] of Object.entries(tools)) element.querySelector(`.${name}`).addEventListener("click", use);
watch("value", show);
show();
