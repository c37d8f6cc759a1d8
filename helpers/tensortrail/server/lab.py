"""JupyterLab, as `start` and the hub run it. Its settings, in jupyter/, name these classes."""

import asyncio
import os
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn, cast

from jupyter_server.extension.application import ExtensionApp
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from jupyter_server.services.kernels.kernelmanager import ServerKernelManager

from ..course import tracks
from ..system import folders
from ..system.sockets import PrivateKernel
from ..workspace import front_page, updates

SETTINGS = Path(__file__).with_name("jupyter")


class CourseKernel(PrivateKernel, ServerKernelManager):
    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = super().format_kernel_cmd(extra_arguments)
        if "ipykernel_launcher" in command and tracks.WITH_MAGICS not in command:
            command.append(tracks.WITH_MAGICS)
        return command


class CourseFiles(AsyncLargeFileManager):
    async def get(self, path: str, *more: Any, **named: Any) -> Any:
        """The front page is up to date whenever it is read."""
        model, file = await super().get(path, *more, **named), Path(self.root_dir, path.strip("/"))
        is_front_page = file.name == front_page.NAME and folders.is_workspace(file.parent)
        if is_front_page and model["type"] == "notebook" and model["content"]:
            await asyncio.to_thread(front_page.bring_up_to_date, model["content"], file.parent)
        return model


class OrderlyStop(ExtensionApp):
    async def stop_extension(self) -> None:
        """Jupyter would stop its loop under a save, and then wait for ever for AnyIO's thread."""
        await cast(Any, self.serverapp).http_server.close_all_connections()
        await asyncio.sleep(0.1)  # for the last request to reach its thread
        while any(thread.name == "AnyIO worker thread" for thread in threading.enumerate()):
            await asyncio.sleep(0.1)


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": __name__, "app": OrderlyStop}]


def open_lab(folder: Path, page: str) -> NoReturn:
    lab = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{page}"]
    lab += ["--ServerApp.log_level=ERROR", "--LabApp.log_level=ERROR"]  # the address still shows
    if os.geteuid() == 0:  # as in most containers
        lab.append("--allow-root")
    folders.put_first("PATH", folders.PROGRAMS)
    folders.put_first("JUPYTER_CONFIG_PATH", SETTINGS)
    os.environ[updates.VARIABLE] = str(folder)
    os.chdir(folder)
    sys.stdout.flush()
    os.execv(sys.executable, [*lab, f"--ServerApp.root_dir={folder}"])
