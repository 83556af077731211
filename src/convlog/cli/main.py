"""The `convlog` command: finds subcommands, and turns errors into a line and an exit code."""

import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from convlog import __version__
from convlog.cli.output import discard_stdout
from convlog.cli.problems import line_of
from convlog.errors import ConvlogError, ServiceError

# Each command's folder. It is the function of its name in the module of its name, imported only
# when it is asked for.
COMMANDS = {
    **dict.fromkeys(("run", "upload", "measure", "flush", "doctor"), "record"),
    **dict.fromkeys(("inspect", "dump", "check", "diff", "resolver", "explain"), "local"),
    **dict.fromkeys(("try", "compare"), "local"),
    "gate": "gate",
    **dict.fromkeys(("report", "which", "runtime"), "ask"),
    **dict.fromkeys(("triage", "alert"), "admin"),
    **dict.fromkeys(("serve", "demo", "project", "token", "db"), "admin"),
}

# The extra that brings each optional package. Commands import these inside their functions.
EXTRAS = {
    "grpc": "grpc",
    "pyarrow": "parquet",
    **dict.fromkeys(("alembic", "fastapi", "fastapi_offline", "grpc_health", "jinja2"), "server"),
    **dict.fromkeys(("grpc_reflection", "plotly", "prometheus_client", "psycopg"), "server"),
    **dict.fromkeys(("numpy", "pydantic", "sqlalchemy", "starlette"), "server"),
    **dict.fromkeys(("anyio", "httptools", "uvicorn", "cachetools", "packaging"), "server"),
    **dict.fromkeys(("apprise", "pythonjsonlogger", "standardwebhooks"), "server"),
}
SERVER_COMMANDS = ("serve", "demo", "token", "db")


class BadInput(click.ClickException):
    exit_code = 2


class ServiceFault(click.ClickException):
    exit_code = 3


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # click expands globs on Windows, quoted or not. Those of `run` are not ours to expand.
        options.setdefault("windows_expand_args", sys.argv[1:2] != ["run"])
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        module = import_module(f"convlog.cli.{COMMANDS[cmd_name]}.{name}")
        command: click.Command = getattr(module, name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ServiceError as error:
            raise ServiceFault(line_of(error)) from error
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            discard_stdout()
            return None
        except (ConvlogError, OSError) as error:
            raise BadInput(line_of(error)) from error
        except ModuleNotFoundError as error:
            extra = EXTRAS.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            if extra == "grpc" and ctx.invoked_subcommand in SERVER_COMMANDS:
                extra = "server"
            advice = f"in a clone of convlog, run: pip install '.[{extra}]'"
            raise BadInput(f"this needs the {extra} extra; {advice}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="convlog")
def main() -> None:
    """Record every model conversion, and answer questions across all of them."""
