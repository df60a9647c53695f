"""Running the command line, and reading what it left."""

import json

from planargs.cli.main import main

QUICK = ["--train.steps", "40", "--train.max-gaussians=5000", "--mesh.voxel", "0.04"]


def planargs(*arguments):
    return main([str(argument) for argument in arguments])


def read(out, name="report.json"):
    return json.loads((out / name).read_text())


def computed(out):
    return [name for name, stage in read(out)["stages"].items() if not stage["cached"]]


def fails(capsys, message, *arguments):
    code, lines = planargs(*arguments), capsys.readouterr().err.splitlines()
    return code == 1 and lines[-1].startswith("error: ") and message in lines[-1]
