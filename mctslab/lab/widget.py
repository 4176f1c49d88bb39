"""The base class of the widgets, and the Python end of their remote procedure calls."""

import base64
import io
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from PIL import Image

STATIC_DIRECTORY = Path(__file__).parent / "static"


def bundle_script(modules: str, components: str) -> str:
    """Concatenate files of static/ into one ES module, since a widget cannot import from a path.

    `modules` lists the file stems, and `components` the parts of the widget from top to bottom,
    both separated by spaces. The part "Tree" is rendered by the function `renderTree`.
    """
    names = "dom", "connection", *modules.split()
    sources = [(STATIC_DIRECTORY / f"{name}.js").read_text(encoding="utf-8") for name in names]
    functions = ", ".join(f"render{component}" for component in components.split())
    return "\n".join([*sources, f"export default () => createWidget({functions});"])


def encode_data_url(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


class Widget(anywidget.AnyWidget):
    """Handles a request {id, method, arguments} of the front end by calling `on_<method>`."""

    _css = (STATIC_DIRECTORY / "lab.css").read_text(encoding="utf-8")
    error = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: object) -> None:
        super().__init__(**traits)
        self.on_msg(self._handle_request)

    def _handle_request(self, widget: object, request: dict[str, Any], buffers: object) -> None:
        try:
            with self.hold_sync():
                self.error = ""
                getattr(self, f"on_{request['method']}")(**request["arguments"])
        except KeyboardInterrupt:
            self.error = "Interrupted. The widget can still be used."
        except Exception as error:  # Jupyter displays no exception of a message handler
            self.error = f"{type(error).__name__}: {error}"
        finally:
            self.send({"request_id": request["id"]})

    def render_fallback(self) -> bytes:
        """Return the PNG that is displayed where no kernel runs."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: dict) -> tuple[dict, dict]:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        fallback = {"image/png": self.render_fallback(), "text/plain": repr(self)}
        # connection.js finds the outputs with a fallback image by this metadata.
        return data | fallback, metadata | {"mctslab": {"still": True}}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
