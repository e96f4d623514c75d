from tools.generate import ROOT, generated_files


def test_generated_files_match_the_models():
    stale = [str(path.relative_to(ROOT)) for path, text in generated_files() if path.read_text() != text]

    assert not stale, "run `make generate`"


def test_the_operator_folder_does_not_shadow_the_standard_module():
    assert not (ROOT / "operator/__init__.py").exists()
