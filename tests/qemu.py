"""Runs a command as root under Debian's own kernel in QEMU, for drivers that User-Mode Linux lacks.

The guest has no NIC. It sees this machine's files read-only, but for one folder. Its clock counts
instructions and skips idle time, so a busy machine does not change a time that it measures. The
clock also skips ahead while a file is read, so a program should load all it needs before it times.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

UNPACKED = Path(sys.prefix, "kernel")
FOR_FILES = ("virtio_pci", "9pnet_virtio", "9p")
INIT = """#!/busybox sh
/busybox mkdir /bin /machine
/busybox --install -s /bin
for module in {modules}; do insmod /$module; done

options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose machine /machine
mount -t 9p -o $options folder /machine{folder}
mount -t proc proc /machine/proc
mount -t sysfs sysfs /machine/sys
mount -t devtmpfs devtmpfs /machine/dev

export PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
cd /machine{folder}
chroot /machine /usr/bin/env --chdir={folder} {command} < /machine/dev/null > output 2>&1
echo $? > status
sync
poweroff -f
"""


def run_in_qemu(command, folder, modules, timeout_s=300):
    """The command runs in `folder` once the kernel's `modules` are loaded.

    Returns its exit status and all that it printed.
    """
    qemu = shutil.which("qemu-system-x86_64")
    assert qemu, "there is no QEMU; run: scripts/system-packages qemu-system-x86_64"
    assert UNPACKED.exists(), "there is no kernel to boot; run: make .venv/kernel"
    (kernel,) = UNPACKED.glob("boot/vmlinuz-*")
    files = _module_files(kernel.name.removeprefix("vmlinuz-"), [*FOR_FILES, *modules])
    initramfs = _initramfs(command, folder, files)
    machine = ["-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", "512M", "-no-reboot"]
    devices = ["-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"]
    boot = ["-kernel", kernel, "-initrd", initramfs]
    boot += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    shared = "local,security_model=none,multidevs=remap"
    shares = ["-virtfs", f"{shared},mount_tag=machine,path=/,readonly=on"]
    shares += ["-virtfs", f"{shared},mount_tag=folder,path={folder}"]
    console = subprocess.run(
        ["timeout", "--foreground", str(timeout_s), qemu, *machine, *devices, *boot, *shares],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=timeout_s + 10,
    ).stdout
    output, status = folder / "output", folder / "status"
    assert status.exists(), f"the guest did not finish: {console[-2000:]}"
    return int(status.read_text()), output.read_text()


def _module_files(version, modules):
    """The files of the modules and of those that they need, in the order in which to load them."""
    modprobe = ["modprobe", "--dirname", UNPACKED, "--set-version", version, "--config=/dev/null"]
    steps = subprocess.check_output([*modprobe, "--show-depends", "--all", *modules], text=True)
    loads = [step for step in steps.splitlines() if step.startswith("insmod ")]
    return [Path(load.removeprefix("insmod ").strip()) for load in dict.fromkeys(loads)]


def _initramfs(command, folder, module_files):
    root, busybox = folder / "initramfs", UNPACKED / "bin/busybox"
    root.mkdir()
    for file in (busybox, *module_files):
        shutil.copy(file, root)
    init = INIT.format(
        modules=" ".join(file.name for file in module_files),
        folder=shlex.quote(str(folder)),
        command=shlex.join(map(str, command)),
    )
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    names = "\n".join(file.name for file in root.iterdir())
    archive = root.with_suffix(".cpio")
    cpio = [busybox, "cpio", "-o", "-H", "newc", "-F", archive]
    subprocess.run(cpio, cwd=root, input=names, text=True, check=True)
    return archive
