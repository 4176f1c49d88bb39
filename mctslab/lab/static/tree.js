function renderRow(connection, row, rootVisits) {
  const notes = [
    row.is_multiplier && "multiplier",
    row.is_terminal && "game over",
    row.hidden_count && `${formatNumber(row.hidden_count)} less visited not shown`,
  ].filter(Boolean);
  const texts = [
    createElement("span", { class: "label", title: row.label }, row.label),
    row.role ? createElement("span", { class: "role" }, row.role) : "",
    createElement("span", { class: "note" }, notes.join(", ")),
  ];
  const edge = createElement(
    "button",
    {
      class: "edge",
      "data-node": row.node,
      style: `padding-left: min(${1.1 * row.depth}em, 30%)`,
      onclick: () => row.child_count && connection.call("toggle_node", { node: row.node }),
      ...(row.child_count ? { "aria-expanded": row.is_expanded } : {}),
    },
    createElement("span", { class: "arrow" }, row.child_count ? (row.is_expanded ? "▾" : "▸") : ""),
    createElement("span", { class: row.is_multiplier ? "marker multiplier" : "marker" }),
    createElement("span", { class: "edge-text" }, ...texts),
  );
  const barStyle = `--visit-fraction: ${(100 * row.visits) / Math.max(rootVisits, 1)}%`;
  return createElement(
    "tr",
    { class: row.is_on_best_line ? "best" : "" },
    createElement("td", {}, edge),
    createElement("td", { class: "visits", style: barStyle }, formatNumber(row.visits)),
    createElement("td", { class: "value" }, formatRounded(row.value)),
    createElement("td", { class: "bonus" }, formatRounded(row.bonus)),
  );
}

const GLOSSARY = {
  Edge: "A macro action, such as RIGHT x8: RIGHT, held for 8 steps. Click a row to see what was tried after it.",
  Visits:
    "The simulations that took this edge. Its children's visits add up to one less, because the first " +
    "simulation stopped there and played on outside the tree. The root and a length have no such first visit. " +
    "For IW(1), and for Adaptive on Atari, it is the number of plans that start with this edge.",
  Value: "The discounted reward that they collected from this edge on: their mean, or for Adaptive their best.",
  Bonus: "What the search adds to the value when it picks an edge, so that it keeps trying the little-visited.",
  "Orange square": "A multiplier node of VTS. It chooses a length, and the actions below that are held so long.",
  "Tie-break": "What selects one of several equal edges. Actions are tried in random order by default, so the newest edge is a random one.",
  "Bold rows": "The best line: what is played now, and what the search expects to play after it.",
};

function renderTree(connection) {
  const selectSnapshot = connection.coalesceCalls("select_snapshot");
  const [title, count, body] = [createElement("b"), createElement("span", { class: "count" }), createElement("tbody")];
  const slider = createElement("input", {
    type: "range",
    "aria-label": "Simulations so far",
    oninput: () => selectSnapshot({ index: slider.valueAsNumber }),
  });
  const bestLineButton = createElement("button", { onclick: () => connection.call("open_best_line") }, "Open the best line");
  const headings = ["Edge", "Visits", "Value", "Bonus"];
  const head = createElement("tr", {}, ...headings.map((text) => createElement("th", { title: GLOSSARY[text] }, text)));
  const explanation = createElement("div", { class: "explanation" });
  const terms = Object.entries(GLOSSARY).map(([term, text]) => createElement("p", {}, createElement("strong", {}, `${term}. `), text));
  const panel = createElement(
    "div",
    { class: "tree" },
    title,
    createElement("div", { class: "bar" }, bestLineButton, slider, count),
    explanation,
    createElement("div", { class: "rows" }, createElement("table", {}, createElement("thead", {}, head), body)),
    createElement("details", {}, createElement("summary", {}, "How to read this, and why the visits do not quite add up"), ...terms),
  );
  connection.watch("error", (text) => text && (slider.value = connection.get("tree_view").snapshot_index));
  connection.watch("tree_view", (view) => {
    panel.hidden = !view.rows;
    if (!view.rows) return;
    const rootVisits = view.rows[0].visits;
    [title.textContent, explanation.textContent] = [view.title, view.explanation];
    slider.hidden = view.snapshot_count < 2;
    slider.max = view.snapshot_count - 1;
    if (document.activeElement !== slider) slider.value = view.snapshot_index;
    count.textContent = `${formatNumber(view.node_count)} nodes after simulation ${formatNumber(rootVisits)}`;
    const focusedNode = body.contains(document.activeElement) && document.activeElement.dataset.node;
    body.replaceChildren(...view.rows.map((row) => renderRow(connection, row, rootVisits)));
    if (focusedNode) (body.querySelector(`[data-node="${focusedNode}"]`) ?? bestLineButton).focus({ preventScroll: true });
  });
  return panel;
}
