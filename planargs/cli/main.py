"""The entry point: flags to one API call, and any failure to one message."""

import io
import os
import sys
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import tyro

import planargs
from planargs.cli import commands
from planargs.core.errors import PlanargsError

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        status = main(sys.argv[1:])
        if status == _INTERRUPTED:
            # Our files are closed. An orderly exit could wait for ever for a thread that was just
            # starting, or let Open3D report what it was building as a leak and change the status.
            sys.stdout.flush()
            os._exit(status)
        return status
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows has a code page that lacks most scripts.
        sys.stdout.reconfigure(errors="backslashreplace")
    if list(arguments) == ["--version"]:
        from importlib.metadata import version

        print(f"planargs {version('planargs')}")
        return 0
    try:
        command: commands.Command = tyro.cli(
            commands.Command, prog="planargs", description=planargs.__doc__, args=arguments
        )
        _execute(command, arguments)
    except PlanargsError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _fail("Out of memory. Lower --photos.max-pixels or --train.max-gaussians.")
    except Exception as error:
        if _came_from_ctrl_c(error):
            return _stopped()
        if not isinstance(error, ImportError):
            raise
        return _fail(f"A library that this command needs did not load: {error}. Install it.")
    except KeyboardInterrupt:
        return _stopped()
    return 0


def _execute(command: commands.Command, arguments: Sequence[str]) -> None:
    from planargs import api
    from planargs.cli.display import progress_bars, show_inspection, show_mesh_scores, show_result

    if isinstance(command, commands.Inspect):
        with progress_bars():
            found = api.inspect(command.scene, preset=command.preset, config=command.config)
        show_inspection(found)
        if found.problems:
            raise PlanargsError(" ".join(found.problems))
        return
    if isinstance(command, commands.Eval) and command.mesh is not None:
        truth = command.truth or command.scene / "truth"
        if command.truth is None and not truth.is_dir():
            raise PlanargsError("--mesh needs something to compare with. Give it with --truth.")
        show_mesh_scores(
            {command.mesh.name: api.compare_meshes(command.mesh, truth, command.threshold)}
        )
        return
    with progress_bars():
        if isinstance(command, commands.Eval):
            result = api.evaluate(
                command.scene,
                out=command.out,
                truth=command.truth,
                threshold=command.threshold,
                device=command.device,
            )
        else:
            options = api.Options(
                out=command.out,
                preset=command.preset,
                config=command.config,
                overrides=_typed_settings(command, arguments),
                holdout=command.holdout,
                prompts=command.prompts,
                depth=command.depth,
                stereo=False if command.no_stereo else command.with_stereo or None,
                depth_model=command.depth_model,
                detector=command.detector,
                segmenter=command.segmenter,
                allow_partial=command.allow_partial,
                vis=command.vis,
                device=command.device,
            )
            match command:
                case commands.Demo():
                    result = api.demo(command.scene, command.seed, **options)
                case commands.Mesh():
                    result = api.mesh(command.scene, command.source, **options)
                case commands.Train():
                    result = api.train(command.scene, **options)
                case commands.Preprocess():
                    result = api.preprocess(command.scene, **options)
                case commands.Run():
                    result = api.run(command.scene, **options)
    show_result(result)


def _typed_settings(command: commands.Reconstruction, arguments: Sequence[str]) -> dict[str, Any]:
    """Only the settings that were typed, since the others' defaults must not undo a preset."""
    flags = (
        word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")
    )
    return {name: attrgetter(name)(command.settings) for name in flags if "." in name}


def _came_from_ctrl_c(error: BaseException | None) -> bool:
    """Compiled modules report it during their import as some other error."""
    if error is None or isinstance(error, KeyboardInterrupt):
        return error is not None
    return _came_from_ctrl_c(error.__cause__ or error.__context__)


def _stopped() -> int:
    print("Stopped. The same command goes on from here.", file=sys.stderr)
    return _INTERRUPTED


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 1
