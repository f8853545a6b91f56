"""Request specs as Nova's API and conductor hand them to the scheduler."""

import uuid

from inside_nova.cloud import SECRET
from nova import context, objects


def caller():
    return context.RequestContext(
        user_id=SECRET,
        project_id="tenant",
        user_name=SECRET,
        auth_token=SECRET,
        remote_address=SECRET,
    )


def request_spec(
    who, instances, *, zone="az-a", memory_mb=1024, policy=None, hints=None, cell=None, **fields
):
    flavor = objects.Flavor(
        id=1,
        flavorid="1",
        name="small",
        description=SECRET,
        vcpus=1,
        memory_mb=memory_mb,
        root_gb=1,
        ephemeral_gb=0,
        swap=0,
        rxtx_factor=1.0,
        vcpu_weight=0,
        disabled=False,
        is_public=True,
        extra_specs={"hw:mem_page_size": "small"},
    )
    group = policy and objects.InstanceGroup(
        uuid=str(uuid.uuid4()),
        name=SECRET,
        user_id=SECRET,
        policy=policy,
        policies=[policy],
        rules={},
        members=instances,
        hosts=[],
    )
    image = {"name": SECRET, "properties": {"img_hv_type": "kvm", "os_command_line": SECRET}}
    spec = objects.RequestSpec.from_components(
        who,
        instances[0],
        image,
        flavor,
        None,
        None,
        {"scheduler_hints": hints or {}},
        group,
        zone,
        security_groups=objects.SecurityGroupList(objects=[objects.SecurityGroup(name=SECRET)]),
    )
    spec.num_instances = len(instances)
    if cell:
        spec.requested_destination = objects.Destination(cell=cell)
    for name, value in fields.items():
        setattr(spec, name, value)
    return spec
