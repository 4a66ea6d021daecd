"""nginx in the foreground, with all of its files in one folder."""

import os
import shutil

TEMPORARY_KINDS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def nginx_command(folder, site):
    paths = "".join(f"{kind}_temp_path {folder};" for kind in TEMPORARY_KINDS)
    user = "user root;" if os.geteuid() == 0 else ""  # Or its workers could not write there.
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; pid {folder}/pid; events {{}}http {{ access_log off; {paths} {site} }}"
    )
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    return [program, "-e", "stderr", "-c", folder / "nginx.conf"]
