"""The ``export`` command."""

from argparse import Namespace

from .._io.onnx.exporting import export_onnx
from .._optional import require
from ._files import check_output, progress
from ._saved import SavedModel


def run(args: Namespace) -> None:
    check_output(args.output, args.model)
    require("onnx", "onnx")
    model = SavedModel.open(args.model, args.trusted, args.output).model
    export_onnx(
        model,
        args.output,
        sparse=args.sparse,
        dtype=args.dtype,
        training_rows=args.training_rows,
        trusted=args.trusted,
    )
    progress(f"Wrote {args.output}", args.quiet)
