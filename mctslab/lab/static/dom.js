// Strings are appended only as text nodes, so that no name is parsed as markup.
function createElement(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "polyline", "line"].includes(tag);
  const element = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function formatRounded(value) {
  if (value === null) return "";
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e7);
  return isExtreme ? value.toExponential(1) : value.toLocaleString("en", { maximumSignificantDigits: 4 });
}
const formatNumber = (value) => value.toLocaleString("en");
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
// JupyterLab matches shortcuts by keyCode, which follows the keyboard layout.
const isSaveShortcut = (event) => event.keyCode === 83 && (event.ctrlKey || event.metaKey);

// The root stops key events while it has the focus: the notebook would take X or D D as an edit.
function createRoot(...children) {
  function onkeydown(event) {
    if (!isSaveShortcut(event)) event.stopPropagation();
    if (event.key !== "Escape") return;
    event.target.blur();
    root.parentElement.closest(".jp-Cell")?.focus({ preventScroll: true });
  }
  const hint = createElement("div", { class: "note focus-hint" }, "Keys go to this widget. Esc gives them back to the notebook.");
  const root = createElement("div", { class: "mctslab", tabindex: -1, onkeydown }, ...children, hint);
  return root;
}
