"""The planted faults, and the copies of the kernels that hold them. CMake runs this file.

    catalogue.py list               prints NAME:SOURCE:FILE for each fault
    catalogue.py plant NAME FOLDER  writes that fault's copies under FOLDER

To add a fault, add a table to the file of its kind in faults/. Its keys are the fields of `Fault`.
"""

import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KERNELS = Path("gpu/cuda")


@dataclass(frozen=True)
class Fault:
    name: str
    kind: str
    story: str
    op: str
    findings: list[str]  # the kinds that count as catching it
    file: str  # what is edited, under gpu/cuda
    source: str  # the one .cu file that is compiled again; needed only if `file` is a header
    edits: list[dict[str, str]]  # each has `old`, which must occur exactly once, and `new`
    require: str = ""  # coverage that the run must demand, as in lockstep.toml

    def edited(self, text: str) -> str:
        for edit in self.edits:
            if (count := text.count(edit["old"])) != 1:
                raise ValueError(
                    f"The planted fault {self.name} needs this text once in {KERNELS / self.file}, which has it "
                    f"{count} times. Bring gpu/planted/faults/{self.kind}.toml up to date.\n{edit['old']}"
                )
            text = text.replace(edit["old"], edit["new"])
        return text

    def copies(self) -> dict[Path, str]:
        """The text of each copied file, by its path from the root."""
        texts = {name: (ROOT / KERNELS / name).read_text(encoding="utf-8") for name in (self.source, self.file)}
        texts[self.file] = self.edited(texts[self.file])
        return {KERNELS / name: text for name, text in texts.items()}


def load_faults() -> dict[str, Fault]:
    faults: dict[str, Fault] = {}
    for path in sorted(Path(__file__).with_name("faults").glob("*.toml")):
        for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items():
            if name in faults:
                raise ValueError(f"Both {faults[name].kind}.toml and {path.name} have a fault named {name}.")
            faults[name] = Fault(name, path.stem, **{"source": table["file"], **table})
    return faults


def plant(fault: Fault, folder: Path) -> None:
    """Leaves unchanged copies untouched, so that an edit to one fault does not compile the others again."""
    copies = {folder / path: text for path, text in fault.copies().items()}
    for stale in set(folder.rglob("*.*")) - set(copies):
        stale.unlink()
    for path, text in copies.items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


def main(arguments: list[str]) -> None:
    match arguments:
        case ["list"]:
            print(";".join(f"{fault.name}:{fault.source}:{fault.file}" for fault in load_faults().values()), end="")
        case ["plant", name, folder]:
            plant(load_faults()[name], Path(folder))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ValueError as error:
        sys.exit(str(error))
