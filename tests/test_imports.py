"""import-linter holds the layers. This holds the modules within them."""

import graphlib

import grimp


def test_no_modules_import_each_other_even_for_types():
    graph = grimp.build_graph("ullage", "ullage_daemon", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
