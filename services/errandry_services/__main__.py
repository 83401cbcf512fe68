from errandry_services.cli.main import main

main(prog_name="errandry")
