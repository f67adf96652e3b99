"""Make the extension self-contained: copy the toolchain libraries that it needs to _libs beside it.

The copies get private names. The loader reuses any loaded library of the same name, so once NumPy
had brought in the system's older libstdc++, oneDNN would fail to load.
"""

import argparse
import importlib.metadata
import json
import shutil
import struct
import subprocess
from pathlib import Path

# glibc unwinds an exiting thread with the system's libgcc_s, and two unwinders do not mix. The
# extension keeps that one, so it comes first in every lookup; the copy only adds newer symbols.
UNWINDER = "libgcc_s.so.1"
HEADER_ONLY_PACKAGES = {"eigen"}
# Notices that a package installs in the prefix. OpenCV's are for code inside it, such as Intel IPP.
INSTALLED_NOTICES = {
    "libjpeg-turbo": "share/doc/libjpeg-turbo/README.ijg",
    "libopencv": "share/licenses/opencv4/*",
}
# What a package's stated licence leaves unsaid.
REMARKS = {
    "libjpeg-turbo": "This software is based in part on the work of the Independent JPEG Group.\n",
    "libgcc": "Its libquadmath is under the LGPL, 2.1 or later: see gcc/COPYING3.LIB.\n",
}


def weaken_unique_symbols(library: Path) -> None:
    """Keep a library's "unique" symbols to itself.

    The loader joins those across the process, whatever the file is called. Our libstdc++ would then
    share its locale with the system's, and crash where that came first, as in a Jupyter kernel.
    """
    dynamic_symbols, symbol_bytes, unique, weak = 11, 24, 10, 2
    elf = bytearray(library.read_bytes())
    table, entry_bytes, sections = struct.unpack_from("<Q10xHH", elf, 0x28)
    for section in range(sections):
        kind, start, length = struct.unpack_from("<4xI16xQQ", elf, table + section * entry_bytes)
        if kind == dynamic_symbols:
            for info in range(start + 4, start + length, symbol_bytes):
                if elf[info] >> 4 == unique:
                    elf[info] = weak << 4 | elf[info] & 15
    library.write_bytes(elf)


class Bundle:
    def __init__(self, toolchain: Path, folder: Path, patchelf: str, strip: str) -> None:
        self.toolchain = toolchain
        self.folder = folder
        self.patchelf = patchelf
        self.strip = strip
        self.libraries: set[str] = set()

    def adopt(self, binary: Path, search_path: str, keep: str | None = None) -> None:
        """Point `binary` at private copies of its toolchain libraries, and theirs in turn."""
        weaken_unique_symbols(binary)
        edits = []
        for name in self.toolchain_libraries_of(binary):
            if name != keep:
                edits += ["--replace-needed", name, self.copy(name)]
        if edits:
            subprocess.run([self.patchelf, *edits, binary], check=True)
        # RPATH, unlike RUNPATH, is searched before LD_LIBRARY_PATH.
        command = [self.patchelf, "--force-rpath", "--set-rpath", search_path, str(binary)]
        subprocess.run(command, check=True)

    def toolchain_libraries_of(self, binary: Path) -> list[str]:
        needed = subprocess.check_output([self.patchelf, "--print-needed", binary], text=True)
        return [name for name in needed.split() if (self.toolchain / "lib" / name).exists()]

    def copy(self, name: str) -> str:
        """Return the private name of a library, copying it unless an earlier link step has."""
        private_name = name.replace(".so", "-sampan.so", 1)
        if not (self.folder / private_name).exists():
            draft = self.folder / f"{private_name}.draft"
            original = self.toolchain / "lib" / name
            subprocess.run([self.strip, "--strip-debug", "-o", draft, original], check=True)
            subprocess.run([self.patchelf, "--set-soname", private_name, draft], check=True)
            self.adopt(draft, "$ORIGIN")
            draft.rename(self.folder / private_name)
            self.libraries.add(f"lib/{name}")
        return private_name

    def add_licences(self) -> None:
        """Add the notices of the libraries just copied, and of the headers compiled in.

        cmake/stb.cmake adds that of stb_image, which is not from the toolchain.
        """
        licences = self.folder / "licenses"
        licences.mkdir(exist_ok=True)
        for path in (self.toolchain / "conda-meta").glob("*.json"):
            package = json.loads(path.read_text())
            name = package["name"]
            texts = Path(package["extracted_package_dir"]) / "info" / "licenses"
            if name in HEADER_ONLY_PACKAGES or self.libraries.intersection(package["files"]):
                if "GCC-exception" not in package["license"]:
                    shutil.copytree(texts, licences / name, dirs_exist_ok=True)
                if name in INSTALLED_NOTICES:
                    for notice in self.toolchain.glob(INSTALLED_NOTICES[name]):
                        shutil.copyfile(notice, licences / name / notice.name)
                summary = f"{name} {package['version']}, from conda-forge: {package['license']}\n"
                (licences / f"{name}.txt").write_text(summary + REMARKS.get(name, ""))
            elif name.startswith("binutils_impl"):
                # GCC's packages carry their exception in the prefix, and not the GPL itself.
                gcc = licences / "gcc"
                shutil.copytree(self.toolchain / "share/licenses/gcc", gcc, dirs_exist_ok=True)
                shutil.copy(texts / "COPYING3", gcc)
                shutil.copy(texts / "COPYING3.LIB", gcc)
        (licences / "pybind11").mkdir(exist_ok=True)
        for file in importlib.metadata.files("pybind11") or []:
            if file.name == "LICENSE":
                shutil.copy(file.locate(), licences / "pybind11")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension", type=Path)
    parser.add_argument("--toolchain", type=Path, required=True)
    parser.add_argument("--patchelf", required=True)
    parser.add_argument("--strip", required=True)
    arguments = parser.parse_args()

    folder = arguments.extension.parent / "_libs"
    folder.mkdir(exist_ok=True)
    bundle = Bundle(arguments.toolchain, folder, arguments.patchelf, arguments.strip)
    bundle.adopt(arguments.extension, "$ORIGIN/_libs", keep=UNWINDER)
    bundle.add_licences()


if __name__ == "__main__":
    main()
