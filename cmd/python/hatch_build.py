"""Builds the Go binary into the wheel. GOOS and GOARCH choose another platform."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

CHECKOUT = Path(__file__).resolve().parents[2]
NOTICES = "THIRD_PARTY_NOTICES.txt"

# The binary is static, so one Linux wheel serves glibc and musl. Go needs macOS 12.
PLATFORM_TAGS = {
    ("linux", "amd64"): "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}


class VersionFromChangelog(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        changelog = (CHECKOUT / "docs" / "CHANGELOG.md").read_text(encoding="utf-8")
        headings = re.findall(r"^## (Unreleased|\d\S*)", changelog, re.MULTILINE)
        unreleased = headings[0] == "Unreleased"
        metadata["version"] = f"{headings[1]}+unreleased" if unreleased else headings[0]


class BuildBinary(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("go"):
            raise RuntimeError("Building from source needs Go 1.26. A wheel does not.")
        system, processor = go("env", "GOOS", "GOARCH").split()
        if (system, processor) not in PLATFORM_TAGS:
            raise RuntimeError(f"There is no wheel for {system}/{processor}.")
        self.scratch = tempfile.TemporaryDirectory()
        name = "bailinghub.exe" if system == "windows" else "bailinghub"
        binary = os.path.join(self.scratch.name, name)
        # The settings of .goreleaser.yaml.
        stamp = f"-X bailinghub/commands.releaseVersion={self.metadata.version}"
        flags = "-trimpath", "-tags=urfave_cli_no_docs", f"-ldflags=-s -w {stamp}"
        go("build", *flags, "-o", binary, "./cmd/bailinghub")
        build_data["shared_scripts"] = {binary: name}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{PLATFORM_TAGS[system, processor]}"
        notices = os.path.join(self.scratch.name, NOTICES)
        try:
            subprocess.run(["bash", ".ci/notices", notices], cwd=CHECKOUT, check=True)
            build_data["extra_metadata"] = {notices: f"licenses/{NOTICES}"}
        except (OSError, subprocess.CalledProcessError):
            # Whoever only installs it needs no bash.
            self.app.display_warning(f"This wheel lacks {NOTICES}. Do not pass it on.")

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        self.scratch.cleanup()


def go(*args: str) -> str:
    env = {**os.environ, "CGO_ENABLED": "0"}
    return subprocess.check_output(["go", *args], cwd=CHECKOUT, env=env, text=True)
