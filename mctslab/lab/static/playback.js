// `range` is the same in all panels, so that their charts can be compared.
function createChart(name, range, stepCount, chartSteps, values, currentStep, scale = (value) => value) {
  const [low, high] = range.map(scale);
  const y = (value) => 95 - (90 * (scale(value) - low)) / (high - low || 1);
  const x = (step) => (100 * step) / Math.max(stepCount - 1, 1);
  const path = chartSteps.map((step, index) => `${x(step)},${y(values[index])}`).join(" ");
  return createElement(
    "div",
    { class: "chart" },
    createElement("div", { class: "note" }, `${name}, ${formatRounded(range[0])} to ${formatRounded(range[1])}`),
    createElement(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": name },
      createElement("polyline", { points: path }),
      createElement("line", { x1: x(currentStep), x2: x(currentStep), y1: 0, y2: 100 }),
    ),
  );
}

function createPanel(connection, index) {
  let isSearching = false;
  async function showTree({ target }) {
    if (isSearching) return; // a second click would queue a second search
    connection.stopLoop();
    isSearching = true;
    const succeeded = await connection.call("show_tree", { index });
    isSearching = false;
    if (succeeded) target.closest(".mctslab").querySelector(".tree").scrollIntoView({ block: "nearest" });
  }
  const screen = [createElement("img", { alt: "The game's screen" }), createElement("pre"), createElement("div", { class: "end-message" })];
  return createElement(
    "div",
    { class: "panel" },
    createElement("b"),
    createElement("div", { class: "screen" }, ...screen),
    createElement("div", { class: "summary" }),
    createElement("div", { class: "charts" }),
    createElement("button", { onclick: showTree }, "Show the tree behind this step"),
  );
}

function renderPlayback(connection) {
  const container = createElement("div", { class: "panels" });
  connection.watch("playback", ({ step, step_count, panels = [] }) => {
    if (container.children.length !== panels.length) {
      container.replaceChildren(...panels.map((_, index) => createPanel(connection, index)));
    }
    const getRange = (name, baseline) => {
      const values = [baseline, ...panels.flatMap((panel) => panel[name])];
      return [Math.min(...values), Math.max(...values)];
    };
    panels.forEach((panel, index) => {
      const [title, screen, summary, charts, treeButton] = container.children[index].children;
      const [image, text, endMessage] = screen.children;
      title.textContent = panel.title;
      [image.hidden, text.hidden, endMessage.hidden] = [!panel.image_url, !panel.text, !panel.end_message];
      if (panel.image_url) image.src = panel.image_url;
      [text.textContent, endMessage.textContent] = [panel.text, panel.end_message];
      [summary.hidden, charts.hidden, treeButton.hidden] = [!step_count, !step_count, !step_count || !panel.has_planner];
      const macro = panel.has_planner || panel.length > 1 ? ` (macro of ${panel.length})` : "";
      summary.textContent = `Action ${panel.action}${macro}\nReward ${formatRounded(panel.reward)}, score ${formatNumber(panel.score)}`;
      charts.replaceChildren(createChart("Score", getRange("scores", 0), step_count, panel.chart_steps, panel.scores, step));
      if (macro) {
        const range = getRange("lengths", 1);
        charts.append(createChart("Macro length", range, step_count, panel.chart_steps, panel.lengths, step, Math.log2));
      }
    });
  });
  return container;
}

// The kernel decides whether a step forward is replayed or planned, so one button does both.
function renderControls(connection) {
  const seek = connection.coalesceCalls("seek");
  const isAtEnd = () => connection.get("playback").is_at_end;
  const stepForward = async () => (await connection.call("step", { offset: 1 })) && !isAtEnd();
  const updateLabel = () => (playButton.textContent = connection.loop ? "Pause" : isAtEnd() ? "Replay" : "Play");
  function togglePlay() {
    if (connection.loop) return connection.stopLoop();
    if (isAtEnd()) connection.call("seek", { step: 0 });
    connection.startLoop(stepForward, updateLabel);
  }
  const playButton = createElement("button", { class: "play", onclick: togglePlay });
  function createStepButton(offset, text) {
    function onclick() {
      connection.stopLoop();
      connection.call("step", { offset });
    }
    return createElement("button", { onclick }, text);
  }
  const slider = createElement("input", {
    type: "range",
    "aria-label": "Step",
    oninput() {
      connection.stopLoop();
      seek({ step: slider.valueAsNumber });
    },
  });
  const count = createElement("span", { class: "count" });
  connection.watch("error", (text) => text && (slider.value = connection.get("playback").step));
  connection.watch("playback", ({ step, step_count = 0 }) => {
    updateLabel();
    slider.max = Math.max(step_count - 1, 0);
    if (!slider.matches(":active")) slider.value = step;
    count.textContent = step_count ? `step ${formatNumber(step + 1)} of ${formatNumber(step_count)}` : "no step yet";
  });
  return createElement("div", { class: "bar controls" }, playButton, createStepButton(-1, "−1 step"), createStepButton(1, "+1 step"), slider, count);
}
