"""PyInstaller's recipe for every system. build.py runs it, with icons and ripgrep in place."""

import os
import sys
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF

sys.path.insert(0, CONF["specpath"])
import contents
from project import HERE, ROOT
from ullage import __version__
from ullage.settings.bundle import APP_ID

inputs = Path(CONF["distpath"], "inputs")
icons = {"win32": str(inputs / "ullage.ico"), "darwin": str(inputs / "ullage.icns")}
icon = icons.get(sys.platform)


def analyse(name, **options):
    return Analysis(
        [str(HERE / "launch" / f"{name}.py")],
        pathex=[str(ROOT / source_root) for source_root in ("app", "daemon", "resources")],
        hiddenimports=list(contents.modules_of(name)),
        hookspath=[str(HERE / "hooks")],
        excludes=contents.excluded_modules(),
        **options,
    )


def executable(name, analysis, *, console=True):
    return EXE(
        [("first", str(HERE / "launch" / "first.py"), "PYSOURCE")],
        PYZ(analysis.pure),
        # PyInstaller's run-time hooks would load Qt and much else into every process.
        [script for script in analysis.scripts if not script[0].startswith("pyi_rth_")],
        name=name,
        console=console,
        icon=icon,
        exclude_binaries=True,
        upx=False,
        codesign_identity=os.environ.get("MACOS_SIGNING_IDENTITY") or None,
        entitlements_file=str(HERE / "macos" / "entitlements.plist"),
    )


app = analyse(
    "app",
    binaries=[(str(path), "ripgrep") for path in (inputs / "ripgrep").iterdir()],
    datas=[*contents.data_files(), (str(inputs / "licences.txt"), ".")],
)
daemon = analyse("daemon")
programs = [executable("ullage-daemon", daemon)]
programs.append(executable("ullage", app, console=sys.platform != "darwin"))
if sys.platform == "win32":
    programs.append(executable("ullagew", app, console=False))
files = [*app.binaries, *app.datas, *daemon.binaries]
folder = COLLECT(*programs, contents.trimmed(files), name="ullage", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Ullage.app",
        icon=icon,
        bundle_identifier=APP_ID,
        version=__version__,
        info_plist={
            "CFBundleExecutable": "ullage",
            "CFBundleVersion": __version__,
            "LSApplicationCategoryType": "public.app-category.developer-tools",
            "LSBackgroundOnly": False,
            "NSMicrophoneUsageDescription": "Ullage listens while you dictate or hold a call.",
            "NSHighResolutionCapable": True,
        },
    )
