import gzip
import io

import pytest
from django.apps import apps

from agents.errors import Invalid
from console.backup import archive, restoring, saving
from console.backup.tables import Table, models_in


def written(**header):
    file = io.BytesIO()
    with archive.writing(file, **header) as writer:
        for number in range(3):
            writer.write({"rows": [[number]]})
    return file.getvalue()


def read(content):
    return list(archive.Reader(io.BytesIO(content)))


def test_it_is_refused_wherever_it_is_cut():
    whole = written()
    assert len(read(whole)) == 3
    for length in range(len(whole)):
        with pytest.raises(Invalid, match=r"cut short|not a Pratique backup"):
            read(whole[:length])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda ls: [line.replace(b"[[1]]", b"[[7]]") for line in ls], "line 3 fails its checksum"),
        (lambda ls: ls[:1] + ls[2:], "line 2 fails its checksum"),
        (lambda ls: ls[:-1], "cut short"),
        (lambda ls: ls + ls[1:2], "follows its end"),
        (lambda ls: [ls[0].replace(b'"version":1', b'"version":2')], "format is version 2"),
        (lambda ls: [b"a,b\n"], "not a Pratique backup"),
    ],
)
def test_an_altered_file_is_refused_with_the_cause(spoil, cause):
    lines = gzip.decompress(written()).splitlines(keepends=True)
    with pytest.raises(Invalid, match=cause):
        read(gzip.compress(b"".join(spoil(lines))))


def test_it_is_read_only_under_its_secret_or_a_successor(settings):
    content, first = written(), settings.SECRET_KEY
    settings.SECRET_KEY = settings.DIGEST_KEY = "another" * 8
    with pytest.raises(Invalid, match="another secret"):
        read(content)
    settings.SECRET_KEY_FALLBACKS = [first]
    with pytest.raises(Invalid, match="another digest key"):
        read(content)
    settings.DIGEST_KEY = first
    assert read(content)


def test_a_later_releases_backup_is_refused():
    content = written(release="9.0", migrations=[["agents", "9999_later"]])
    with pytest.raises(Invalid, match=r"later release, 9\.0"):
        restoring.check(archive.Reader(io.BytesIO(content)))


def test_every_column_has_a_type_that_the_format_knows():
    assert all(Table.of(model).columns for model in models_in(apps))


def test_a_failed_backup_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "backup").write_bytes(b"earlier")
    with pytest.raises(ZeroDivisionError), saving.replacing(path) as file:
        file.write(b"half") / 0
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]
