"""IPython's shell in a session. It has the magics and the formatters; cells.py runs cells."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
import types
from typing import Any, Iterator

import IPython.display
import traitlets.config.loader
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.utils.text import SList

from . import cells, display, notebook, shell_commands, syntax


class Publisher(DisplayPublisher):  # type: ignore[misc]
    """Turns what IPython displays into results. One that has been sent cannot be taken back."""

    def publish(self, data: dict[str, Any], *args: Any, **options: Any) -> None:
        display.send(data)

    def clear_output(self, wait: bool = False) -> None:
        pass


class Formatter(DisplayFormatter):  # type: ignore[misc]
    """Leaves out a form whose method fails, unless the value is then left with no form at all."""

    def format(self, value: Any, *args: Any, **options: Any) -> Any:
        with self.parent.collecting_errors() as errors:
            bundle, metadata = super().format(value, *args, **options)
        for error in errors:
            if not bundle or not isinstance(error, Exception):
                raise error
        display.add_other_forms(bundle, value)
        return bundle, metadata


def draw_figure(figure: Any) -> Any:
    return notebook.load("figures").draw(figure)


def print_page(shell: Any, data: Any, *args: Any, **options: Any) -> None:
    print(data["text/plain"] if isinstance(data, dict) else data)


class Shell(InteractiveShell):  # type: ignore[misc]
    # While this is a list, the errors that IPython would show go there and are not raised.
    collected_errors: list[BaseException] | None = None

    def init_sys_modules(self) -> None:
        """The kernel decides which module is __main__."""

    def init_virtualenv(self) -> None:
        """The policy decides which packages are on the path."""

    def init_completer(self) -> None:
        """Nobody types here, and the completer is slow to import."""

    def init_user_ns(self) -> None:
        """Adds the names that magics need. IPython's own version would also replace `exit`."""
        names = {"get_ipython": notebook.shell, "_dh": [os.getcwd()], "_oh": {}}
        for name, value in names.items():
            self.user_ns_hidden[name] = self.user_ns.setdefault(name, value)

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)
        self.configurables.append(self.display_formatter)
        png_formatter = self.display_formatter.formatters["image/png"]
        png_formatter.for_type_by_name("matplotlib.figure", "Figure", draw_figure)

    def enter(self, context: cells.Context) -> None:
        """Makes the magics work on a context's variables."""
        self.user_module = context.module
        self.user_ns = vars(context.module)
        self.ns_table.update(user_global=self.user_ns, user_local=self.user_ns)
        self.compile.flags = self.compile.flags & ~cells.FUTURE_FLAGS | context.future_flags
        self.init_user_ns()

    @contextlib.contextmanager
    def collecting_errors(self) -> Iterator[list[BaseException]]:
        outer_errors = self.collected_errors
        self.collected_errors = []
        try:
            yield self.collected_errors
        finally:
            self.collected_errors = outer_errors

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        """Magics such as %time and %run show an error and go on. Here it ends the cell."""
        error = (exc_tuple or sys.exc_info())[1]
        if error is None:
            return
        if self.collected_errors is None:
            raise error
        self.collected_errors.append(error)

    def showsyntaxerror(self, *args: Any, **options: Any) -> None:
        self.showtraceback()

    def notify(self, event: str, *arguments: Any) -> None:
        """Calls an event's callbacks. One that fails must not keep later cells from running."""
        with self.collecting_errors() as errors:
            self.events.trigger(event, *arguments)
        for error in errors:
            if isinstance(error, KeyboardInterrupt):
                raise error
            sys.stderr.writelines(traceback.format_exception_only(type(error), error))

    @contextlib.contextmanager
    def running(self, code: str) -> Iterator[None]:
        """Tells extensions such as autoreload of the start and the end of a cell."""
        self.enter(notebook.context)
        info = types.SimpleNamespace(raw_cell=code, store_history=False, silent=False, cell_id=None)
        result = ExecutionResult(info)
        self.notify("pre_execute")
        self.notify("pre_run_cell", info)
        try:
            yield
        except BaseException as error:
            result.error_in_exec = error
            raise
        finally:
            self.notify("post_execute")
            self.notify("post_run_cell", result)

    def run_cell(self, raw_cell: str, *args: Any, **options: Any) -> Any:
        """Runs a cell within the cell, as %%capture does."""
        if isinstance(self.display_pub, Publisher):
            notebook.context.run_cell(raw_cell)
        else:
            with display.diverted_to(self.display_pub.publish):
                notebook.context.run_cell(raw_cell)
                cells.finish_figures(send=True)
        return ExecutionResult(None)

    def transform_cell(self, raw_cell: str) -> str:
        return syntax.translate(syntax.tidy(raw_cell))

    def var_expand(self, cmd: str, *args: Any, **options: Any) -> str:
        return shell_commands.expand(cmd)

    def system(self, cmd: str) -> None:
        shell_commands.system(cmd)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        output = shell_commands.output_of(cmd)
        return SList(output.splitlines()) if split else output

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no screen."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[str, str]:
        return "inline", "inline"


def start() -> Shell:
    new_config: Any = traitlets.config.loader.Config
    config = new_config()
    # The history would need a database and a thread.
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor" if IPython.version_info >= (9,) else "NoColor"
    config.AliasManager.user_aliases = [("ls", "ls -F")]
    shell: Shell = Shell.instance(config=config, display_pub_class=Publisher)
    shell.set_hook("show_in_pager", print_page)
    if notebook.context:
        shell.enter(notebook.context)
    return shell
