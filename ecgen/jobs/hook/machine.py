from ecgen.target import Host


def this_machine() -> Host:
    from archspec.cpu import host

    return Host(cpu_target=host().name, gpus=(), gpu_count=0)
