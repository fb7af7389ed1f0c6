for (const replay of document.querySelectorAll(".replay")) {
  const frames = replay.querySelectorAll(".frame");
  const slider = replay.querySelector("input");
  const show = () => frames.forEach((frame, at) => (frame.hidden = at !== slider.valueAsNumber));
  slider.addEventListener("input", show);
  for (const button of replay.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      slider.stepUp(Number(button.dataset.step));
      show();
    });
  }
}
