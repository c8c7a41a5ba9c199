"""Builds the page with its three tabs, and configures the server."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files

import gradio as gr
from starlette.middleware import Middleware

from ..engine.exceptions import ScoreWarning
from . import hub_client, limits
from .files_tab import SAMPLE_DIRECTORY, build_files_tab
from .hub_tab import build_hub_tab
from .request_guard import RequestGuard
from .try_tab import build_try_tab

_INTRODUCTION = """\
# seq_micro_macro
**Micro** scores pool all tokens, so frequent labels dominate them. **Macro** scores weight all
labels equally, so they expose errors on rare labels. **Span** scores count whole entities.
"""
_CACHE_CLEANUP_INTERVAL_SECONDS = limits.TTL_SECONDS // 6


def build_page(model_names: Sequence[str]) -> gr.Blocks:
    """Build the app. `model_names` are the models that users may run on a Hub dataset."""
    tab_builders: dict[str, Callable[[gr.Blocks], None]] = {
        "Try it": build_try_tab,
        "Files": build_files_tab,
        "Hub dataset": partial(build_hub_tab, model_names=model_names),
    }
    page = gr.Blocks(
        title="seq_micro_macro",
        analytics_enabled=False,
        delete_cache=(_CACHE_CLEANUP_INTERVAL_SECONDS, limits.TTL_SECONDS),
    )

    async def delete_session(request: gr.Request) -> None:
        # Gradio keeps a closed page's session for an hour, regardless of `time_to_live`.
        page.state_holder.session_data.pop(request.session_hash, None)

    with page:
        gr.Markdown(_INTRODUCTION)
        with gr.Tabs() as tabs:
            for title, build_tab in tab_builders.items():
                with gr.Tab(title, id=title) as tab:
                    build_tab(page)
                tab.select(None, js=f"() => seqmm.saveValues(['tab'], ['{title}'])")
        restore_tab_script = "() => ({__type__: 'update', selected: seqmm.lastTab})"
        page.load(None, None, tabs, js=restore_tab_script)
        page.unload(delete_session)
    return page.queue(max_size=limits.MAX_PENDING_REQUESTS)


def launch_page(page: gr.Blocks) -> None:
    """Serve `page` until the process is interrupted."""
    warnings.simplefilter("ignore", ScoreWarning)  # The page displays them.
    script = f"const maxUploadBytes = {limits.MAX_UPLOAD_BYTES};\n{_read_asset('browser.js')}"
    hub_client.prestart_worker()
    page.launch(
        theme=_build_theme(),
        css=_read_asset("style.css"),
        head=f"<script>{script}</script>",
        allowed_paths=[str(SAMPLE_DIRECTORY)],
        max_file_size=limits.MAX_UPLOAD_BYTES,
        app_kwargs={"middleware": [Middleware(RequestGuard)]},
        state_session_capacity=limits.MAX_SESSIONS,
        run_history=False,
        footer_links=[],
        ssr_mode=False,
        enable_monitoring=False,
    )


def _build_theme() -> gr.themes.Base:
    # With system fonts, the browser sends no request to another host.
    theme = gr.themes.Base(
        primary_hue="blue",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    return theme.set(
        body_text_color_subdued="*neutral_500", body_text_color_subdued_dark="*neutral_400"
    )


def _read_asset(file_name: str) -> str:
    return files(__package__).joinpath(file_name).read_text("utf-8")
