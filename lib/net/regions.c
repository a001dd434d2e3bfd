/* The pools' registrations. There are only a few. */
#include "base/log.h"
#include "net/state.h"

typedef struct kept_region {
    uint64_t number;
    registration_t *registration;
    size_t n_users;
} kept_region_t;

static kept_region_t *add_region(net_t *net, const net_region_t *region)
{
    if (!ARRAY_RESERVE(net->regions, net->regions_capacity, net->n_regions + 1))
        return NULL;
    fault_t fault;
    kept_region_t *kept = &net->regions[net->n_regions++];
    *kept = (kept_region_t){
        region->number, net_register(net, region->start, region->size, region->on_device, &fault),
        0};
    if (!kept->registration)
        log_line(LOG_LEVEL_DEBUG, "%s", fault.text);
    return kept;
}

registration_t *net_borrow_region(net_t *net, const net_region_t *region)
{
    size_t i = 0;
    while (i < net->n_regions && net->regions[i].number != region->number)
        i++;
    kept_region_t *kept = i < net->n_regions ? &net->regions[i] : add_region(net, region);
    if (!kept || !kept->registration)
        return NULL;
    kept->n_users++;
    return kept->registration;
}

void net_return_region(net_t *net, const registration_t *registration)
{
    for (size_t i = 0; registration && i < net->n_regions; i++) {
        if (net->regions[i].registration == registration && net->regions[i].n_users) {
            net->regions[i].n_users--;
            return;
        }
    }
}

static void drop_region(net_t *net, size_t index)
{
    if (net->regions[index].registration)
        net_unregister(net, net->regions[index].registration);
    net->regions[index] = net->regions[--net->n_regions];
}

void net_prune_regions(net_t *net, bool (*is_wanted)(void *owner, uint64_t number), void *owner)
{
    for (size_t i = net->n_regions; i--;)
        if (!net->regions[i].n_users && !is_wanted(owner, net->regions[i].number))
            drop_region(net, i);
}

void regions_free(net_t *net)
{
    while (net->n_regions)
        drop_region(net, net->n_regions - 1);
    free(net->regions);
}
