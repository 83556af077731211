from convlog.cli.main import main

main(prog_name="convlog")
