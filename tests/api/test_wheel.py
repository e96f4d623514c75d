import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tools.generate import ROOT


def test_the_wheel_needs_no_compiler_and_holds_every_file_of_the_packages(tmp_path):
    wheel = Path(next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])))
    packages = [marker.parent for marker in ROOT.glob("[!.]*/*/py.typed")]
    files = {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }

    assert (len(packages), wheel.name.endswith("py3-none-any.whl")) == (5, True)
    assert files <= set(zipfile.ZipFile(wheel).namelist())
