from keras_bert.cli import options


def command(output: options.Output = "keras-bert-demo", overwrite: options.Overwrite = False) -> None:
    """Run every stage, from documents to a SavedModel, on the installed libraries' documentation."""
    from keras_bert.cli.app import run
    from keras_bert.demo.tour import demo

    options.emit(demo(run, output, overwrite=overwrite))
