"""Lesson 21: the layers of a call, and the search for a name."""

from tensortrail import Diagram


def draw_layers() -> None:
    diagram = Diagram(
        "The layers of a + b",
        "Python's a + b calls a binding, which calls the C++ function or method, which calls the "
        "dispatcher, which calls a kernel. The binding, the C++ form and the dispatcher's "
        "registrations are generated from native_functions.yaml. The profiler names the operator, "
        "the header ATen/ops/add.h declares it, the dispatcher prints its table, and gdb names "
        "the kernel.",
        gap=(76, 22),
    )
    layers = [
        ("a + b, in Python", "grey", "the profiler names the operator"),
        ("the binding\nconverts Python's arguments", "yellow", "compiled: gdb shows its name"),
        ("the C++ form\nat::add(a, b), a.add(b)", "yellow", "read it in ATen/ops/add.h"),
        ("the dispatcher's table\na kernel for each key", "yellow", "print it from Python"),
        ("the kernel\ndoes the arithmetic", "green", "compiled: gdb shows its name"),
    ]
    diagram.box("yaml", 0, (1, 3), "native_functions.yaml\none entry for\neach overload", "blue")
    for row, (text, colour, tool) in enumerate(layers):
        diagram.box(f"layer {row}", 1, row, text, colour)
        diagram.box(f"tool {row}", 2, row, tool, "none")
        if row:
            diagram.arrow(f"layer {row - 1}", f"layer {row}")
        if colour == "yellow":
            diagram.arrow("yaml", f"layer {row}", "generates", dashed=True)
    diagram.show()


def draw_search() -> None:
    diagram = Diagram(
        "From a Python name to C++",
        "Step 1: ask Python what it calls. Step 2: if it is an operator, call what its header "
        "declares. Step 3: if not, search the frontend and then all headers, and call what you "
        "find. Step 4: if it is nowhere, port its Python source, and repeat the search for each "
        "call in that. Step 5: in every case, compare with Python.",
        gap=(64, 34),
    )
    diagram.box("ask", 0, 0, "1. Ask Python\nthe profiler, and the source", "blue")
    diagram.box("operator", 0, 1, "2. Is it an operator?\nATen/ops/NAME.h", "yellow")
    diagram.box("written", 0, 2, "3. Was it written by hand?\n$API, then all headers", "yellow")
    diagram.box("nowhere", 0, 3, "4. Is it really nowhere?\ntry a control", "yellow")
    diagram.box("call", 1, 1, "call torch::NAME\nwith arguments by position", "green")
    diagram.box("use", 1, 2, "use what you found\nwith its class or its options", "green")
    diagram.box("port", 1, 3, "port the Python source\neach call in it: step 1 again", "purple")
    diagram.box("compare", 2, (1, 3), "5. Compare\nwith Python", "blue")
    diagram.arrow("ask", "operator")
    diagram.arrow("operator", "written", "no")
    diagram.arrow("written", "nowhere", "no")
    for question, action in [("operator", "call"), ("written", "use"), ("nowhere", "port")]:
        diagram.arrow(question, action, "yes")
        diagram.arrow(action, "compare")
    diagram.show()
