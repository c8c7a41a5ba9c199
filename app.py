"""Start the Gradio app. It listens on loopback unless GRADIO_SERVER_NAME is set."""

from pathlib import Path

from seqmm.app.page import build_page, launch_page

# The models that users may run, one name on each line.
MODEL_LIST_PATH = Path(__file__).with_name("models.txt")


def read_model_names() -> list[str]:
    """Return the names in models.txt, or an empty list if the file does not exist."""
    if not MODEL_LIST_PATH.exists():
        return []
    return MODEL_LIST_PATH.read_text(encoding="utf-8").split()


# A Space's hot reload requires the name `demo`.
demo = build_page(read_model_names())

if __name__ == "__main__":
    launch_page(demo)
