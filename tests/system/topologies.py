"""Made-up nodes as hwloc XML, and running `gdrt plan` on them."""

from dataclasses import dataclass

from launch import BUILD, run

GDRT = BUILD / "bin/gdrt"
# The harness asks for host workers on loopback, which a user's shell does not.
PLAIN_SHELL = {"GDRT_DEVICE": None, "UCX_NET_DEVICES": None, "CUDA_VISIBLE_DEVICES": None}


def bus_id(gpu):
    return f"0000:{0xA0 + gpu:02x}:00.0"


def uuid(gpu):
    return f"GPU-abcd{gpu:04x}-1111-2222-3333-444444444444"


def _bitmap(indexes):
    bits = sum(1 << index for index in indexes)
    shifts = reversed(range(0, bits.bit_length(), 32))
    return ",".join(f"0x{bits >> shift & 0xFFFFFFFF:08x}" for shift in shifts)


def _object(kind, index, cpus, numa, inside="", more=""):
    sets = (("cpuset", _bitmap(cpus)), ("nodeset", _bitmap(numa)))
    text = " ".join(f'{name}="{bits}" complete_{name}="{bits}"' for name, bits in sets)
    return f'<object type="{kind}" os_index="{index}" {text} {more}>\n{inside}</object>\n'


def _device(address, pci_type, name, osdev_type, facts):
    infos = "".join(f'<info name="{key}" value="{value}"/>' for key, value in facts.items())
    return (
        f'<object type="PCIDev" pci_busid="{address}" pci_type="{pci_type} [0000:0000] 00">'
        f'<object type="OSDev" name="{name}" osdev_type="{osdev_type}">{infos}</object></object>\n'
    )


@dataclass(frozen=True)
class Node:
    """Each socket is a NUMA node. A core's further hardware threads are numbered as by Linux."""

    sockets: int = 2
    cores: int = 4  # on each socket
    threads: int = 2
    gpus: tuple = (0, 0, 1, 1)  # the socket of each, by ordinal
    cards: tuple = (0, 1)  # the socket of mlx5_0, mlx5_1, ...
    vendor: str = "10de"
    has_uuids: bool = True
    allowed: tuple = ()  # the CPUs of the cgroup in which the file was made, if not all

    def core_cpus(self, core):
        return {core + thread * self.sockets * self.cores for thread in range(self.threads)}

    def socket_cores(self, socket):
        return range(socket * self.cores, (socket + 1) * self.cores)

    def socket_cpus(self, socket):
        return {cpu for core in self.socket_cores(socket) for cpu in self.core_cpus(core)}

    def cpus(self):
        return set(range(self.sockets * self.cores * self.threads))

    def _socket(self, socket):
        cpus, numa = self.socket_cpus(socket), {socket}
        inside = _object("NUMANode", socket, cpus, numa)
        for core in self.socket_cores(socket):
            pus = "".join(_object("PU", cpu, {cpu}, numa) for cpu in sorted(self.core_cpus(core)))
            inside += _object("Core", core, self.core_cpus(core), numa, pus)
        for gpu in (i for i, at in enumerate(self.gpus) if at == socket):
            facts = {"NVIDIAUUID": uuid(gpu)} if self.has_uuids else {}
            inside += _device(bus_id(gpu), f"0302 [{self.vendor}:1db8]", f"nvml{gpu}", 1, facts)
        for card in (i for i, at in enumerate(self.cards) if at == socket):
            address = f"0000:{0x10 + card:02x}:00.0"
            inside += _device(address, "0207 [15b3:1017]", f"mlx5_{card}", 3, {"Port1State": 4})
        return _object("Package", socket, cpus, numa, inside)

    def write(self, folder):
        sockets = "".join(map(self._socket, range(self.sockets)))
        allowed = f'allowed_cpuset="{_bitmap(self.allowed or self.cpus())}"'
        machine = _object("Machine", 0, self.cpus(), range(self.sockets), sockets, allowed)
        path = folder / "node.xml"
        path.write_text(
            '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f'<topology version="2.0">\n{machine}</topology>\n'
        )
        return path


def plan(file, *flags, **env):
    return run([GDRT, "plan", "--topology", file, *flags], env=PLAIN_SHELL | env)


def plan_json(file, ranks_per_node, *flags, **env):
    return plan(file, "--ranks-per-node", ranks_per_node, *flags, "--json", **env).json()


def column(report, key):
    return [rank[key] for rank in report["ranks"]]


def assert_refused(result, *parts):
    """One line of ours that holds every part, and no plan."""
    assert result.status in (1, 2) and not result.stdout and len(result.messages) == 1, result
    assert all(str(part) in result.messages[0] for part in parts), result
