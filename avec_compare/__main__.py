from avec_compare.cli import main

main(prog_name="avec-compare")
