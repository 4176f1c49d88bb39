const JOYSTICK_BY_KEY_CODE = {
  ...{ ArrowUp: "UP", ArrowDown: "DOWN", ArrowLeft: "LEFT", ArrowRight: "RIGHT", Space: "FIRE" },
  ...{ KeyW: "UP", KeyS: "DOWN", KeyA: "LEFT", KeyD: "RIGHT" },
};

function renderKeyboard(connection) {
  // A key that is pressed and released between two steps still applies to one step.
  const [pressed, tapped] = [new Set(), new Set()];
  const isAtEnd = () => connection.get("playback").is_at_end;
  async function sendKeys() {
    const keys = [...pressed, ...tapped].map((code) => JOYSTICK_BY_KEY_CODE[code]);
    tapped.clear();
    return (await connection.call("tick", { keys })) && !isAtEnd();
  }
  const hint = createElement("div", { class: "hint" });
  function getHint() {
    if (connection.loop) return "Arrows or WASD move, space fires, P pauses.";
    if (isAtEnd()) return "This game has ended. New game starts another.";
    return pad.matches(":focus") ? "Paused. Press P to play." : "Click here to play.";
  }
  const updateHint = () => (hint.textContent = getHint());
  function startPlay() {
    if (connection.loop || isAtEnd()) return;
    tapped.clear(); // discard the keys that were tapped during the pause
    connection.startLoop(sendKeys, updateHint);
  }
  async function startNewGame(event) {
    const isDoubleClick = event.detail > 1; // it would record an episode of one step
    if (!isDoubleClick && !(await connection.call("new_game"))) return;
    pad.focus();
    startPlay();
  }

  function onkeydown(event) {
    const [isPause, isJoystick] = [event.keyCode === 80, event.code in JOYSTICK_BY_KEY_CODE]; // 80 is P
    if (isSaveShortcut(event) || !(isPause || isJoystick)) return;
    event.preventDefault();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isPause) return connection.loop ? connection.stopLoop() : startPlay();
    pressed.add(event.code);
    tapped.add(event.code);
  }
  const pad = createElement(
    "div",
    {
      class: "pad",
      tabindex: 0,
      onkeydown,
      onkeyup: (event) => pressed.delete(event.code),
      onfocus: updateHint,
      onclick: startPlay,
      onblur() {
        connection.stopLoop();
        pressed.clear();
        updateHint();
      },
    },
    hint,
    renderPlayback(connection),
  );
  connection.watch("playback", updateHint);
  const status = createElement("div", { class: "status", role: "status" });
  connection.watch("status", (text) => (status.textContent = text));
  const toolbar = createElement(
    "div",
    { class: "bar" },
    createElement("button", { onclick: startNewGame }, "New game"),
    createElement("button", { onclick: () => connection.call("save") }, "Save"),
  );
  return createElement("div", {}, toolbar, status, pad);
}
