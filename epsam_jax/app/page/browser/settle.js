// Makes one event of changes that come together. Gradio would send each, in any order, and the oldest could win.
const SETTLE_MS = 40;
let waiting;

watch("value", () => {
  clearTimeout(waiting);
  waiting = setTimeout(() => trigger("apply"), SETTLE_MS);
});
