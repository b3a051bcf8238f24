"""`completion`."""

import click
from click.shell_completion import get_completion_class

from jobwatchd.cli.common import command


@command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print the script that makes a shell complete commands, options and states.

    \b
    Example, for ~/.bashrc:
      eval "$(jobwatchd completion bash)"
    """
    root = click.get_current_context().find_root().command
    completer = get_completion_class(shell)
    assert completer, "click has these three"
    print(completer(root, {}, "jobwatchd", "_JOBWATCHD_COMPLETE").source())
