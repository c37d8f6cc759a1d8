"""The magics under a second name, so that a lesson's `%load_ext` finds nothing "already loaded"."""

from .. import load_ipython_extension as load_ipython_extension
