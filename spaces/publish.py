"""Builds the Space's files, and uploads them on request."""

import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from string import Template

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # The card must describe this checkout, not an installed version.
try:
    import click
    from huggingface_hub import HfApi

    from seqmm.engine.options import OPTION_FIELDS
    from seqmm.engine.version import VERSION
    from spaces.bundling import SCRIPT_NAME, bundle_metric_script
except ImportError as import_error:
    sys.exit(f"Error: {import_error}. Run `pip install .` in {ROOT} first.")

_GRADIO_FRONT_MATTER = 'sdk: gradio\nsdk_version: "{}"\npython_version: "3.12"\napp_file: app.py'
_TORCH_CPU_INDEX = "--extra-index-url https://download.pytorch.org/whl/cpu"
# Files that an earlier upload may have left, and that would shadow or outlive this one's.
_STALE_FILE_PATTERNS = ["*.py", "seqmm/*", "index.html", "requirements.txt", "models.txt"]
_UPLOAD_ERROR_MESSAGES = {
    401: "You are not logged in to the Hub. Run `hf auth login`.",
    402: "A new Gradio Space needs a paid plan. With --metric-only the Space is static, which is"
    " free, and evaluate.load can use it.",
    403: "Your token cannot write to this Space. Check the user in --repo and the token's scope.",
}


def build_metric_space(directory: Path, repo: str) -> None:
    """Write a static Space: the script that `evaluate.load` fetches, a card and a usage page."""
    shutil.copy(ROOT / "LICENSE", directory)
    _write_text(directory / f"{SCRIPT_NAME}.py", bundle_metric_script(ROOT))
    _write_text(directory / "README.md", _render_template("card.md", repo, "sdk: static"))
    _write_text(directory / "index.html", _render_template("index.html", repo))


def build_app_space(directory: Path, repo: str, models: Sequence[str]) -> None:
    """Write a Gradio Space: the metric, with the app in place of the usage page."""
    build_metric_space(directory, repo)
    (directory / "index.html").unlink()
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "seqmm", directory / "seqmm", ignore=ignored)
    shutil.copy(ROOT / "app.py", directory)

    requirements = _list_requirements(has_models=bool(models))
    [gradio_requirement] = [line for line in requirements if line.startswith("gradio")]
    front_matter = _GRADIO_FRONT_MATTER.format(gradio_requirement.removeprefix("gradio>="))
    _write_text(directory / "README.md", _render_template("card.md", repo, front_matter))
    _write_text(directory / "requirements.txt", "".join(f"{line}\n" for line in requirements))
    _write_text(directory / "models.txt", "".join(f"{model}\n" for model in models))


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def _list_requirements(has_models: bool) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["app"]]
    if has_models:
        # An unqualified torch requirement would install gigabytes of CUDA libraries.
        [pinned_torch] = [line for line in extras["dev"] if line.startswith("torch==")]
        requirements += [*extras["model"], _TORCH_CPU_INDEX, f"{pinned_torch}+cpu"]
    return requirements


def _render_template(template_name: str, repo: str, sdk_front_matter: str = "") -> str:
    option_lines = [
        f"- `{name}`: {option.metadata['help']}" for name, option in OPTION_FIELDS.items()
    ]
    template = Template((ROOT / "spaces" / template_name).read_text(encoding="utf-8"))
    options = "\n".join(option_lines)
    return template.substitute(repo=repo, sdk=sdk_front_matter, options=options, version=VERSION)


def _upload_space(directory: Path, repo: str, sdk: str) -> None:
    api = HfApi()
    try:
        # With exist_ok, an older huggingface_hub fails on a free plan even if the Space exists.
        if not api.repo_exists(repo, repo_type="space"):
            api.create_repo(repo, repo_type="space", space_sdk=sdk)
        api.upload_folder(
            repo_id=repo,
            repo_type="space",
            folder_path=directory,
            delete_patterns=_STALE_FILE_PATTERNS,
        )
    except Exception as error:  # Each version of huggingface_hub has its own network errors.
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", 0)
        one_line_message = " ".join(str(error).split())
        cause = _UPLOAD_ERROR_MESSAGES.get(status, one_line_message)
        raise click.ClickException(f"The upload failed. {cause}") from None


def _check_arguments(
    output_directory: Path | None, repo: str | None, models: Sequence[str], metric_only: bool
) -> None:
    if not (output_directory or repo):
        raise click.UsageError("Pass --out, --repo or both.")
    if repo and not re.fullmatch(rf"[\w.-]+/{SCRIPT_NAME}", repo):
        raise click.UsageError(
            f"--repo must be USER/{SCRIPT_NAME}, got {repo!r}. evaluate finds the script by the"
            " Space's name."
        )
    if models and metric_only:
        raise click.UsageError("--model is for the app, which --metric-only omits.")
    if output_directory and output_directory.exists() and any(output_directory.iterdir()):
        raise click.UsageError(
            f"{output_directory} is not empty. Remove it, or pass another directory to --out."
        )


@click.command(help=__doc__)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="An empty directory to write the Space's files to.",
)
@click.option("--repo", metavar=f"USER/{SCRIPT_NAME}", help="The Space to create or update.")
@click.option("--model", "models", multiple=True, help="A model that visitors may run. Repeatable.")
@click.option("--metric-only", is_flag=True, help="Build a free static Space, without the app.")
def main(
    output_directory: Path | None, repo: str | None, models: tuple[str, ...], metric_only: bool
) -> None:
    _check_arguments(output_directory, repo, models, metric_only)
    repo_in_card = repo or f"USER/{SCRIPT_NAME}"
    with tempfile.TemporaryDirectory() as temporary_directory:
        build_directory = Path(temporary_directory)
        if metric_only:
            build_metric_space(build_directory, repo_in_card)
        else:
            build_app_space(build_directory, repo_in_card, models)
        if output_directory:
            shutil.copytree(build_directory, output_directory, dirs_exist_ok=True)
            click.echo(f"Built {output_directory}")
        if repo:
            _upload_space(build_directory, repo, "static" if metric_only else "gradio")
            click.echo(f"Uploaded {repo}")


if __name__ == "__main__":
    main()
