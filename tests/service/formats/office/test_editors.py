"""LibreOffice and epubcheck open what the real model has translated."""

import shutil
import subprocess

import openpyxl
import pytest

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.office import SAMPLES, backwards, convert, translate
from tests.support.server import PAIR, LiveServer

pytestmark = pytest.mark.office

# Each sample is also converted, which gives documents as a real editor saves them.
CONVERSIONS = {"docx": "odt", "odt": "docx", "pptx": "odp", "odp": "pptx", "xlsx": "xlsx"}
NAMES = [
    *(f"sample-{kind}.{kind}" for kind in CONVERSIONS),
    *(f"saved-{kind}.{other}" for kind, other in CONVERSIONS.items()),
]
WORDS = {  # That each sample's pages show, and their German.
    "docx": {"house": "Haus", "trees": "Bäume", "head of": "Kopf", "page 1": "Seite 1"},
    "odt": {"house": "Haus", "trees": "Bäume", "price": "Preis"},
    "pptx": {"city": "Stadt", "results": "Ergebnisse", "Summer": "Sommer"},
    "odp": {"year": "Jahr", "results": "Ergebnisse"},
    "xlsx": {"house": "Haus", "money": "Geld", "page 1": "Seite 1"},
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """It holds the folders en, de, and ar, whose text is reversed; and their PDFs."""
    root = tmp_path_factory.mktemp("office")
    for language in ("en", "de", "ar", "samples"):
        (root / language).mkdir()
    for suffix, make in SAMPLES.items():
        (root / "en" / f"sample-{suffix[1:]}{suffix}").write_bytes(make())
    for kind, other in CONVERSIONS.items():
        sample = shutil.copy(
            root / f"en/sample-{kind}.{kind}", root / f"samples/saved-{kind}.{kind}"
        )
        convert([sample], other, root / "en")
    with LiveServer(FALLBACK_MODEL, "--device", "cpu") as server:
        for path in (root / "en").iterdir():
            files = {"file": (path.name, content := path.read_bytes())}
            response = server.client.post("/v1/translate/file", data=PAIR, files=files)
            (root / "de" / path.name).write_bytes(response.raise_for_status().content)
            reversed_text = translate(path.suffix, content, backwards, "ar").content
            (root / "ar" / path.name).write_bytes(reversed_text)
    for language in ("en", "de", "ar"):
        convert([root / language / name for name in NAMES], "pdf", root / language)
    print(f"The documents and their PDFs are in {root}.")
    return root


def pages_of(document):
    text = subprocess.check_output(["pdftotext", document.with_suffix(".pdf"), "-"], text=True)
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


@pytest.mark.parametrize("name", NAMES)
def test_libreoffice_shows_the_translation_on_as_many_pages(root, name):
    english, german, arabic = (pages_of(root / one / name) for one in ("en", "de", "ar"))
    assert len(english) == len(german) == len(arabic) > 0
    for source, target in WORDS[name.partition("-")[2].partition(".")[0]].items():
        assert source in " ".join(english)
        assert target in " ".join(german)
        assert source not in " ".join(german + arabic)


def test_formulas_give_the_same_results(root):
    # openpyxl drops the stored results, so LibreOffice has to work them out.
    openpyxl.load_workbook(root / "de/sample-xlsx.xlsx").save(root / "samples/anew.xlsx")
    convert([root / "samples/anew.xlsx"], "csv", root / "samples")
    assert b",1230.5,1," in (root / "samples/anew.csv").read_bytes()


@pytest.mark.parametrize("language", ["de", "ar"])
def test_epubcheck_finds_no_fault(root, language):
    # Debian installs the program as a bare jar.
    command = ["java", "-jar", shutil.which("epubcheck"), "--failonwarnings"]
    checked = subprocess.run([*command, root / language / "sample-epub.epub"], capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()
