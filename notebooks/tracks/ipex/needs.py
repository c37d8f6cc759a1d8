from importlib import metadata


def release(package):
    try:
        return ".".join(metadata.version(package).split(".")[:2])
    except metadata.PackageNotFoundError:
        return None


def lacking():
    """Only read the versions: beside the wrong torch, importing IPEX can end the process."""
    ipex, torch = release("intel_extension_for_pytorch"), release("torch")
    if ipex is None:
        yield "intel-extension-for-pytorch"
    elif ipex != torch:
        yield f"torch {ipex}, the only one that its IPEX works with (it has {torch or 'none'})"
