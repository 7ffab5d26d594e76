"""Which images a reader takes for views of one object."""

import pytest

from tests.data.trees import catalog, listed, selected, tree, warning, written

VIEWS = range(48)  # three of each of 16 objects, and 8 objects of each pet
TRIPLES = {frozenset(range(first, first + 3)) for first in VIEWS[::3]}


def pet(view):
    return ("cat", "dog")[view // 3 % 2]


def table(folder, header, cells, label="label"):
    listed(folder, *(f"images/{view}.png" for view in VIEWS))
    rows = (f"{view}.png,{pet(view)},{cells(view)}" for view in VIEWS)
    return written(folder / "a.csv", f"image,{label},{header}", *rows)


def together(found):
    groups = {}
    for entry in found.entries:
        if entry.group:
            groups.setdefault(entry.group, set()).add(int(entry.path.rpartition("/")[2].partition(".")[0]))
    return set(map(frozenset, groups.values()))


@pytest.mark.parametrize(
    ("column", "form"),
    [
        *(
            (name, "{}")
            for name in ("lesion_id", "PatientID", "patient", "Serial No.", "tree_id", "meta.case")
        ),
        ("StudyInstanceUID", "1.2.840.{}"),
        ("Patientennummer", "{}"),
        ("paciente", "P-{:03}"),
    ],
)
def test_a_column_that_names_the_object_groups_its_images(tmp_path, column, form):
    found = catalog(table(tmp_path, column, lambda view: form.format(view // 3)))
    assert together(found) == TRIPLES
    assert column in warning(found, "stay on one side")


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("class_id", lambda view: view // 3 % 2),
        ("taxon_id", lambda view: view // 3 % 2),
        ("annotator_id", lambda view: view % 7),
        ("camera_id", lambda view: view % 2),
        ("defect_id", lambda view: view // 3 * (view // 3 % 2)),
        ("age", lambda view: 20 + view // 3),
        ("tray", lambda view: f"T{view % 5}"),
        ("patient_id", lambda view: "unknown"),
    ],
)
def test_other_columns_whose_values_repeat_group_nothing(tmp_path, column, cell):
    assert together(catalog(table(tmp_path, column, cell))) == set()


def test_a_patient_joins_lesions_but_a_study_that_is_counted_within_a_patient_joins_nothing(tmp_path):
    source = table(tmp_path, "lesion_id,patient_id,study", lambda n: f"{n // 3},{n // 6 or ''},{n % 2}")
    sixes = {frozenset(range(first, first + 6)) for first in VIEWS[6::6]}
    assert together(catalog(source)) == sixes | {frozenset({0, 1, 2}), frozenset({3, 4, 5})}


def test_a_column_called_group_goes_before_any_other_even_if_it_is_empty(tmp_path):
    assert together(catalog(table(tmp_path, "lesion_id,group", lambda n: f"{n // 3},"))) == set()


def test_an_objects_id_is_no_rival_of_the_labels(tmp_path):
    found = catalog(table(tmp_path, "lesion_id", lambda view: view // 3, label="dx"))
    assert (found.labels, together(found)) == (["cat", "dog"], TRIPLES)


def test_a_column_called_group_may_be_chosen_as_the_labels(tmp_path):
    found = catalog(table(tmp_path, "note", lambda view: "", label="group"), label_column="group")
    assert (found.labels, together(found)) == (["cat", "dog"], set())


@pytest.mark.parametrize(
    ("form", "classes"),
    [
        ("{pet}/leaf {id}/{view}.png", ""),
        ("{pet}/{id}{id}/{view}.png", ""),
        ("{id}/{pet}/{view}.png", "cat dog"),
        ("{pet}/{view}.patient{id}.png", ""),
    ],
)
def test_a_path_may_name_the_object(tmp_path, form, classes):
    listed(tmp_path, *(form.format(pet=pet(view), id=view // 3, view=view) for view in VIEWS))
    assert together(catalog(tmp_path, labels=frozenset(classes.split()))) == TRIPLES


def test_subfolders_of_kinds_are_no_objects(tmp_path):
    listed(tmp_path, *(f"{pet(view)}/{chr(97 + view // 3) * 3}/{view}.png" for view in VIEWS))
    assert together(catalog(tmp_path)) == set()


def test_a_table_beside_class_folders_groups_their_images_and_no_object_is_on_both_sides(tmp_path):
    tree(tmp_path, *(f"{pet(view)}/{view}.png" for view in VIEWS))
    written(tmp_path / "metadata.csv", "lesion_id,image_id", *(f"L{view // 3},{view}" for view in VIEWS))
    selection = selected(tmp_path)
    trained, tested = ({int(x.path[4:-4]) // 3 for x in side} for side in (selection.train, selection.test))
    assert (bool(tested), trained & tested) == (True, set())


def test_a_given_split_that_divides_an_object_is_kept_and_named(tmp_path):
    found = catalog(table(tmp_path, "patient_id,split", lambda n: f"{n // 3},{'test' if n < 7 else 'train'}"))
    assert sum(entry.split == "test" for entry in found.entries) == 7
    assert "(1 group: 2)" in warning(found, "same patient_id on both sides")
