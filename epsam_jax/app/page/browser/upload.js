// Sends a chosen or dropped file of any type, for the browser knows no type for some that can be painted.
const chooser = element.querySelector("[type=file]");

async function send(file) {
  if (!file) return;
  const sent = { name: file.name, bytes: file.size, path: undefined };
  if (file.size <= constants.max_bytes) {
    element.classList.add("busy");
    // Gradio would drop characters of the name, which travels beside the file instead.
    const plain = new File([file], `upload${file.name.match(/\.\w+$/)?.[0] ?? ""}`);
    sent.path = await upload(plain).then(({ path }) => path, () => undefined);
    element.classList.remove("busy");
  }
  trigger("upload", sent);
}

chooser.addEventListener("change", () => {
  send(chooser.files[0]);
  chooser.value = "";
});
element.addEventListener("drop", (event) => send(event.dataTransfer.files[0]));
window.ondragover = window.ondrop = () => false; // Or the browser would leave the page to show the file.
