"""Keep kp's lifetime mistakes from killing the kernel. Correct code gives the same results.

- A manager is never collected, as that would destroy its tensors: running a cell again is safe.
- `destroy()` waits, and says so, while a NumPy view of the memory is alive.
- Work on a destroyed tensor or algorithm raises.
"""

import functools
import sys
import weakref

from tensortrail import UsageError

_managers = []
_manager_of = weakref.WeakKeyDictionary()  # of a tensor
_views = weakref.WeakKeyDictionary()  # of a tensor or a manager: its live arrays, by id
_needs = weakref.WeakKeyDictionary()  # the tensors and algorithms that an object uses


def install(before_opening):
    import kp

    if hasattr(kp.Manager.destroy, "__wrapped__"):
        return

    @_around(kp.Manager, "__init__")
    def open_manager(real, self, *args, **kwargs):
        before_opening()  # with no driver, the real one aborts
        real(self, *args, **kwargs)
        _managers.append(self)

    @_around(kp.Manager, "tensor", "tensor_t")
    def make_tensor(real, self, *args, **kwargs):
        tensor = real(self, *args, **kwargs)
        _manager_of[tensor] = self
        return tensor

    @_around(kp.Tensor, "data")
    def data(real, self):
        view = real(self)
        for owner in (self, _manager_of.get(self, self)):
            _views.setdefault(owner, weakref.WeakValueDictionary())[id(view)] = view
        return view

    @_around(kp.Tensor, "destroy")
    @_around(kp.Manager, "destroy")
    def destroy(real, self):
        if not _destroy_when_unseen(real, self):
            print("Guard: destroy() waits, as a view of this memory is alive.", file=sys.stderr)

    @_around(kp.Manager, "algorithm")
    def algorithm(real, self, tensors, *args, **kwargs):
        _require_alive(tensors)
        made = real(self, tensors, *args, **kwargs)
        _needs[made] = list(tensors)  # so that get_tensors() returns the objects that we know
        return made

    @_around(kp.OpTensorSyncDevice, "__init__")
    @_around(kp.OpTensorSyncLocal, "__init__")
    @_around(kp.OpTensorCopy, "__init__")
    def transfer(real, self, tensors):
        real(self, tensors)
        _needs[self] = list(tensors)

    @_around(kp.OpAlgoDispatch, "__init__")
    def dispatch(real, self, algorithm, *args, **kwargs):
        real(self, algorithm, *args, **kwargs)
        _needs[self] = [algorithm, *algorithm.get_tensors()]

    @_around(kp.Sequence, "record")
    def record(real, self, operation):
        _require_alive([self, *_needs.get(operation, [])])
        sequence = real(self, operation)
        _needs.setdefault(self, []).extend(_needs.get(operation, []))
        return sequence

    @_around(kp.Sequence, "eval", "eval_async", "rerecord")
    def submit(real, self, *operation):
        if operation:  # it replaces whatever was recorded
            _needs[self] = list(_needs.get(operation[0], []))
        _require_alive([self, *_needs.get(self, [])])
        return real(self, *operation)

    @_around(kp.Sequence, "clear")
    def clear(real, self):
        _needs.pop(self, None)
        real(self)


def _around(kind, *names):
    """Replace each method with a function that is given the real one first."""

    def wrap(function, real):
        return functools.wraps(real)(lambda *args, **kwargs: function(real, *args, **kwargs))

    def decorate(function):
        for name in names:
            setattr(kind, name, wrap(function, getattr(kind, name)))
        return function

    return decorate


def _destroy_when_unseen(real, owner):
    """A slice keeps the view that it was cut from alive, so watching those views is enough."""
    for view in _views.get(owner, {}).values():
        weakref.finalize(view, _destroy_when_unseen, real, owner).atexit = False
        return False
    real(owner)
    return True


def _require_alive(things):
    for thing in things:
        kind = type(thing).__name__
        # A storage tensor has no host memory, so its is_init() means nothing.
        if kind in ("Tensor", "Algorithm", "Sequence") and not (
            thing.size() if kind == "Tensor" else thing.is_init()
        ):
            raise UsageError(f"Guard: this {kind.lower()} has been destroyed. Make a new one.")
