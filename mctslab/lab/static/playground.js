// The range and increment of each field's arrows. The kernel validates a typed value.
const NUMBER_ATTRIBUTES = {
  simulations: { min: 1 },
  horizon: { min: 1 },
  discount: { min: 0, max: 1, step: 0.001 },
  exploration: { min: 0, step: 0.1 },
  seed: { min: 0 },
};

// The kernel stores the form's values, so the form matches the episode even after a page reload.
function renderMenus(connection) {
  const { games, planners, settings } = connection.get("menus");
  const createMenu = (names) =>
    createElement("select", {}, ...names.map((name, index) => createElement("option", { value: index }, name)));
  const createNumberInput = (name) => [name, createElement("input", { type: "number", ...NUMBER_ATTRIBUTES[name] })];
  const numberInputs = Object.fromEntries([...settings.flatMap(Object.keys), "seed"].map(createNumberInput));
  if (numberInputs.exploration) numberInputs.exploration.placeholder = "auto";
  const fields = Object.entries({ game: createMenu(games), planner: createMenu(planners), ...numberInputs });

  function resizeInputs() {
    for (const input of Object.values(numberInputs)) input.style.minWidth = `calc(${input.value.length}ch + 2em)`;
  }

  let pendingCount = 0;
  function updateFields() {
    const values = connection.get("form_values");
    const defaults = { game: 0, planner: 0, seed: 0, ...settings[values.planner ?? 0] };
    for (const [name, input] of fields) {
      input.disabled = !(name in defaults);
      if (!pendingCount && !input.isEditing) input.value = input.disabled ? "" : (values[name] ?? defaults[name] ?? "");
    }
    resizeInputs();
  }
  for (const [name, input] of fields) {
    input.oninput = () => {
      input.isEditing = true;
      resizeInputs();
      connection.stopLoop();
    };
    input.onchange = async () => {
      input.isEditing = false;
      pendingCount += 1;
      await connection.call("set_field", { name, value: input.value === "" ? null : Number(input.value) });
      pendingCount -= 1;
      updateFields();
    };
  }
  connection.watch("form_values", updateFields);
  const labels = fields.map(([name, input]) => createElement("label", {}, createElement("span", {}, name), input));
  return createElement("div", { class: "bar form" }, ...labels);
}
