"""The installed package."""

import ctypes
import importlib.metadata
import inspect
import sys
from pathlib import Path

import siftkv
from harness import ROOT, StoreTest


class PackageTest(StoreTest):
    def test_it_is_installed_with_its_types_and_the_headers_version(self):
        folder = Path(siftkv.__file__).parent
        self.assertTrue(folder.is_relative_to(sys.prefix))
        self.assertTrue((folder / "py.typed").exists() and (folder / "_native.pyi").exists())
        self.assertEqual(importlib.metadata.version("siftkv"), siftkv.__version__)
        self.assertIn(f'SIFTKV_VERSION "{siftkv.__version__}"',
                      (ROOT / "engine/include/siftkv/siftkv.h").read_text())

    def test_the_library_is_linked_in_privately_and_without_assertions(self):
        path = Path(siftkv._native.__file__)
        self.assertFalse(hasattr(ctypes.CDLL(str(path)), "siftkv_open"))
        self.assertFalse(b"__assert_fail" in path.read_bytes())

    def test_it_needs_no_other_package(self):
        self.assertFalse(importlib.metadata.requires("siftkv"))
        self.run_program("""
            import siftkv, sys
            assert not {"numpy", "pandas", "pyarrow"} & set(sys.modules)
            """)

    def test_all_that_is_public_has_a_docstring(self):
        things = [getattr(siftkv, name) for name in siftkv.__all__]
        things += [member for owner in (siftkv.Store, siftkv.Batch, siftkv.Scan)
                   for name, member in inspect.getmembers(owner) if not name.startswith("_")]
        self.assertEqual([thing for thing in things if callable(thing) and not thing.__doc__], [])
