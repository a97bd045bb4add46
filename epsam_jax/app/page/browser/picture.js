// Shows the chosen picture. Its name never goes through Gradio's templates, which would run it as code.
function show() {
  const picture = props.value;
  element.classList.toggle("filled", Boolean(picture));
  element.querySelector(".name").textContent = picture ? picture.name : "";
  if (picture) element.querySelector(".frame img").src = picture.url;
}

element.addEventListener("click", ({ target }) => {
  const key = target.closest("[data-key]")?.dataset.key;
  if (key) trigger("upload", { key });
  if (target.closest(".remove")) trigger("clear");
});
watch("value", show);
show();
