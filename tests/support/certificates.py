"""TLS certificates for test servers."""

import subprocess


def certify(folder, name, *options):
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name}"
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(
        [*command.split(), *files, *options], cwd=folder, check=True, capture_output=True
    )
    return str(folder / f"{name}.pem")
