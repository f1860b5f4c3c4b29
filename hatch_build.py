"""The dependencies: those in pyproject.toml, and the extra `nuts` wherever JAX has wheels."""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

_WITH_WHEELS = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("win32", "AMD64")]


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        # No marker tells musl, as on Alpine, from glibc. Only a build on the machine itself can.
        musl = any(tag.startswith("musllinux") for tag in platform_tags())
        marker = " or ".join(
            f"(sys_platform == '{system}' and platform_machine == '{machine}')"
            for system, machine in _WITH_WHEELS
            if not (musl and system == "linux")
        )
        nuts = [f"{requirement}; {marker}" for requirement in metadata["optional-dependencies"]["nuts"]]
        metadata["dependencies"] = [*self.config["dependencies"], *nuts]
