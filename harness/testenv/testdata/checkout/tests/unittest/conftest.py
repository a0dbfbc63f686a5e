import lists


def pytest_addoption(parser):
    lists.add_options(parser, "--waives-file", "--test-prefix")


def pytest_collection_modifyitems(config, items):
    """A waiver of a test's function, class or file covers it too; one of its folder does not."""
    waivers = lists.read(config, "--waives-file")
    for item in items:
        parts = f"unittest/{item.nodeid}".partition("[")[0].split("::")
        names = [f"unittest/{item.nodeid}"] + ["::".join(parts[:n]) for n in range(len(parts), 0, -1)]
        lists.waive(item, *next((waivers[name] for name in names if name in waivers), (None, None)))
    lists.add_prefix(config, items)
