"""Generates the wire contract's descriptor and type stubs when the package is built."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateStubs(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, object]) -> None:
        package = Path(self.root, "src", "tenfold")
        with tempfile.TemporaryDirectory() as scratch:
            outputs = [f"--descriptor_set_out={package}/_proto.binpb", f"--pyi_out={scratch}"]
            protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I."]
            subprocess.run([*protoc, *outputs, "tensor_service.proto"], cwd=self.root, check=True)
            shutil.copy(Path(scratch, "tensor_service_pb2.pyi"), package / "_proto.pyi")
