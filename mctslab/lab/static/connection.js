const VIEW_MIME_TYPE = "application/vnd.jupyter.widget-view+json";
const STATE_MIME_TYPE = "application/vnd.jupyter.widget-state+json";

// JupyterLab renders a saved output's widget in preference to its image, even if no kernel has that
// widget. It then reads the widget's state from the notebook's metadata, so the image is stored there.
function saveFallbacks(notebook) {
  const saved = notebook.getMetadata("widgets")?.[STATE_MIME_TYPE]?.state ?? {};
  const others = Object.entries(saved).filter(([, entry]) => !entry.state.value?.includes?.("mctslab-still"));
  const outputs = notebook.toJSON().cells.flatMap((cell) => cell.outputs ?? []);
  const fallbacks = outputs
    .filter(({ data, metadata }) => metadata?.mctslab && data[VIEW_MIME_TYPE]?.model_id)
    .map(({ data }) => {
      const src = `data:image/png;base64,${data["image/png"]}`;
      const image = createElement("img", { src, alt: data["text/plain"], style: "max-width: 100%; height: auto" });
      const caption = createElement("div", {}, "A still picture. Run the cell again to use the widget.");
      const value = createElement("div", { class: "mctslab-still" }, image, caption).outerHTML;
      const modelType = { model_name: "HTMLModel", model_module: "@jupyter-widgets/controls", model_module_version: "2.0.0" };
      return [data[VIEW_MIME_TYPE].model_id, { ...modelType, state: { value } }];
    });
  const state = Object.fromEntries([...others, ...fallbacks]);
  notebook.setMetadata("widgets", { [STATE_MIME_TYPE]: { version_major: 2, version_minor: 0, state } });
}

// Returns anywidget's lifecycle hooks. Each component maps a kernel connection to an element.
function createWidget(...components) {
  let onDisconnect;
  const disconnected = new Promise((resolve) => (onDisconnect = resolve));

  function initialize({ model }) {
    model.on("comm_live_update", onDisconnect); // the kernel restarted
    const { context } = model.widget_manager; // only JupyterLab and Jupyter Notebook have it
    if (!context) return;
    context.sessionContext.kernelChanged.connect(onDisconnect);
    context.savesFallbacks ??= context.saveState.connect((_, state) => state === "started" && saveFallbacks(context.model));
  }

  function render({ model, el }) {
    const connection = connectToKernel(model, (isBusy) => root.setAttribute("aria-busy", isBusy));
    const error = createElement("span", { class: "error", role: "alert" });
    connection.watch("error", (text) => {
      error.textContent = text;
      if (text) error.scrollIntoView({ block: "nearest" });
    });
    const busy = createElement("span", { class: "busy" }, "Working… Interrupt the kernel to stop it.");
    const body = createElement("div", { class: "body" }, ...components.map((component) => component(connection)));
    const root = createRoot(createElement("div", { class: "messages" }, error, busy), body);
    el.append(root);
    disconnected.then(() => {
      connection.close();
      body.inert = true;
      error.textContent = "The kernel has restarted or stopped. Run the cell again to use this widget.";
    });
    return connection.close;
  }
  return { initialize, render };
}

function connectToKernel(model, onBusy) {
  const [pendingCalls, cleanups] = [new Map(), []];
  function subscribe(event, handler) {
    model.on(event, handler);
    cleanups.push(() => model.off(event, handler));
  }
  function resolveCall(id, succeeded) {
    pendingCalls.get(id)?.(succeeded);
    pendingCalls.delete(id);
    onBusy(pendingCalls.size > 0);
  }
  subscribe("msg:custom", ({ request_id }) => resolveCall(request_id, !model.get("error")));
  const connection = {
    get: (name) => model.get(name),
    watch(name, callback) {
      subscribe(`change:${name}`, () => callback(model.get(name)));
      callback(model.get(name));
    },
    // Calls the widget's on_<method> in the kernel, and resolves to whether it succeeded.
    call(method, args = {}) {
      return new Promise((resolve) => {
        const id = Math.random();
        pendingCalls.set(id, resolve);
        onBusy(true);
        model.send({ id, method, arguments: args });
      });
    },
    // Returns a function that calls `method`. While one call is pending, it queues only the newest
    // arguments, and it drops those after a failure.
    coalesceCalls(method) {
      let [next, isBusy] = [null, false];
      return async (args) => {
        next = args;
        while (next && !isBusy) {
          const current = next;
          [next, isBusy] = [null, true];
          if (!(await connection.call(method, current))) next = null;
          isBusy = false;
        }
      };
    },
    // Calls `step` at most 12 times per second, until it returns false or stopLoop is called.
    // A connection has at most one loop, so two cannot race.
    loop: null,
    async startLoop(step, onChange) {
      connection.stopLoop();
      const loop = (connection.loop = { onChange });
      onChange();
      while (connection.loop === loop) {
        const [shouldContinue] = await Promise.all([step(), sleep(1000 / 12)]);
        if (!shouldContinue && connection.loop === loop) connection.stopLoop();
      }
    },
    stopLoop() {
      const { loop } = connection;
      connection.loop = null;
      loop?.onChange();
    },
    close() {
      connection.stopLoop();
      [...pendingCalls.keys()].forEach((id) => resolveCall(id, false));
      cleanups.forEach((cleanup) => cleanup());
    },
  };
  return connection;
}
