# Reads the CPU quota of Linux control groups. See cgroups(7), and proc(5) for mountinfo.


def cpu_quota(proc=b"/proc/self"):
    """The least quota of this process's cgroups and their ancestors, in cores, rounded up; or None."""
    quotas = []
    for group in read_or_empty(proc + b"/cgroup").splitlines():
        controllers, _, path = group.partition(b":")[2].partition(b":")
        if controllers and b"cpu" not in controllers.split(b","):
            continue
        for folder in cgroup_folders(proc, b"cgroup" if controllers else b"cgroup2", path):
            # Both versions give a quota, then a period. No limit is "-1" in version 1, and "max" in version 2.
            names = [b"/cpu.cfs_quota_us", b"/cpu.cfs_period_us"] if controllers else [b"/cpu.max"]
            words = b" ".join([read_or_empty(folder + name) for name in names]).split()
            if len(words) == 2 and words[0].isdigit() and words[1].isdigit() and int(words[1]):
                quotas.append(-(-int(words[0]) // int(words[1])))
    return min(quotas, default=None)


cdef list cgroup_folders(proc, file_system, path):
    """The folders of a cgroup and of its ancestors, as far up as a mount shows them."""
    folders = []
    for mount in read_or_empty(proc + b"/mountinfo").split(b"\n"):
        where, _, what = mount.partition(b" - " + file_system + b" ")
        if not what or (file_system == b"cgroup" and b"cpu" not in what.split()[-1].split(b",")):
            continue
        # A mount shows the cgroups under `root`. Spaces and backslashes are escaped in octal.
        root, folder = [field.decode("unicode_escape").encode("latin-1") for field in where.split(b" ")[3:5]]
        root = root.rstrip(b"/")
        names = path[len(root):].rstrip(b"/").split(b"/")
        if path.startswith(root) and not names[0] and b".." not in names:
            folders += [folder + b"/".join(names[:depth + 1]) for depth in range(len(names))]
    return folders


cdef read_or_empty(path):
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
