/* particles.c in CUDA. The particles never leave the GPUs, and the program never waits for a kernel
 * before it calls libgdrt: it names its stream. It prints the same as particles_plain.c.
 *
 *   nvcc -cudart shared -ccbin mpicxx particles_cuda.cu -o particles_cuda -lgdrt
 *   mpirun -n 4 particles_cuda [PARTICLES [STEPS [WORKERS]]] */
#include "particles.h"

#include <gdrt/mpi.h>

enum { BLOCKS = 32, THREADS = 128 };

struct simulation {
    gdrt_t *rt;
    MPI_Comm comm;
    cudaStream_t stream;
    gdrt_exchange_t *exchange;
    int rank, n_ranks, n_overflows;
    size_t count, capacity;
    particle_t *particles;
    int32_t *owners;
};

/* A copy of the particles, which workers analyse while the simulation goes on. */
struct snapshot {
    int step;
    particle_t *particles;
    gdrt_future_t *summary, *returned; /* null unless an analysis is under way */
};

__global__ void create_kernel(particle_t *particles, size_t count, int rank, int n_ranks)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        particles[i] = new_particle(i * n_ranks + rank);
}

__global__ void push_kernel(particle_t *particles, int32_t *owners, size_t count, int n_ranks)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        owners[i] = push(&particles[i], n_ranks);
}

__global__ void summary_kernel(summary_t *total, const particle_t *particles, size_t count)
{
    summary_t own{};
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        own.count++;
        own.energy += energy_of(&particles[i]);
        own.checksum += checksum_of(&particles[i], i);
    }
    atomicAdd(&total->count, own.count);
    atomicAdd(&total->energy, own.energy);
    atomicAdd(&total->checksum, own.checksum);
}

static void check(gdrt_status_t status)
{
    if (status != GDRT_OK)
        die(gdrt_last_error());
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        die(cudaGetErrorString(error));
}

/* A task runs on a stream of libgdrt's, and returns its errors. */
static gdrt_status_t analyse(gdrt_task_t *task)
{
    const void *particles;
    void *summary;
    size_t size;
    gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_DEVICE, &particles, &size);
    if (status == GDRT_OK)
        status = gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, sizeof(summary_t), &summary);
    if (status != GDRT_OK)
        return status;
    const cudaStream_t stream = (cudaStream_t)gdrt_task_stream(task);
    cudaError_t error = cudaMemsetAsync(summary, 0, sizeof(summary_t), stream);
    if (error == cudaSuccess) {
        summary_kernel<<<BLOCKS, THREADS, 0, stream>>>(
            (summary_t *)summary, (const particle_t *)particles, size / sizeof(particle_t));
        error = cudaGetLastError();
    }
    return error ? gdrt_task_fail(task, "%s", cudaGetErrorString(error)) : GDRT_OK;
}

static void make_room(simulation &sim)
{
    sim.capacity = capacity_for(sim.count);
    check(cudaFree(sim.particles));
    check(cudaFree(sim.owners));
    check(cudaMalloc(&sim.particles, sim.capacity * sizeof *sim.particles));
    check(cudaMalloc(&sim.owners, sim.capacity * sizeof *sim.owners));
}

static void copy_particles(const simulation &sim, particle_t *to, const void *from)
{
    check(cudaMemcpyAsync(to, from, sim.count * sizeof *to, cudaMemcpyDeviceToDevice, sim.stream));
}

static void advance(simulation &sim)
{
    push_kernel<<<BLOCKS, THREADS, 0, sim.stream>>>(sim.particles, sim.owners, sim.count,
                                                    sim.n_ranks);
    check(cudaGetLastError());
}

static void redistribute(simulation &sim)
{
    gdrt_route_desc_t desc{};
    desc.struct_size = sizeof desc;
    desc.record_size = sizeof(particle_t);
    desc.memory = GDRT_MEMORY_DEVICE;
    desc.stream = sim.stream;
    desc.records = desc.recv = sim.particles;
    desc.destinations = sim.owners;
    desc.n_records = sim.count;
    desc.recv_capacity = sim.capacity;
    gdrt_exchange_start_route(sim.exchange, &desc);
    uint64_t count;
    const gdrt_status_t status = gdrt_exchange_wait(sim.exchange, GDRT_FOREVER, &count);
    if (status != GDRT_ERR_OVERFLOW)
        check(status);
    sim.count = count;
    if (status == GDRT_ERR_OVERFLOW) {
        /* The exchange has kept what came, so the other ranks need not know. */
        make_room(sim);
        copy_particles(sim, sim.particles, gdrt_exchange_items(sim.exchange));
        sim.n_overflows++;
    }
}

static gdrt_future_t *publish(const simulation &sim, const particle_t *particles)
{
    return gdrt_publish(sim.rt, particles, sim.count * sizeof *particles, GDRT_MEMORY_DEVICE,
                        sim.stream);
}

/* If this or the publishing has failed, the future does. */
static gdrt_future_t *submit_analysis(gdrt_t *rt, gdrt_future_t *particles)
{
    gdrt_task_desc_t desc{};
    desc.struct_size = sizeof desc;
    desc.kind = "analyse";
    desc.inputs = &particles;
    desc.n_inputs = 1;
    gdrt_future_t *summary;
    gdrt_submit(rt, &desc, &summary);
    return summary;
}

static summary_t take_summary(gdrt_future_t *future)
{
    summary_t summary;
    check(gdrt_get(future, &summary, sizeof summary));
    gdrt_release(future);
    return summary;
}

/* The particles stand still in the phase, so tasks can read the simulation's own array. */
static void analyse_in_a_phase(const simulation &sim, int step)
{
    check(gdrt_phase_begin(sim.rt));
    gdrt_future_t *published = publish(sim, sim.particles);
    gdrt_future_t *summary = submit_analysis(sim.rt, published);
    gdrt_release(published);
    check(gdrt_phase_end(sim.rt)); /* runs the tasks, and gives the array back */
    report(sim.comm, step, take_summary(summary));
}

static void finish_analysis(const simulation &sim, snapshot &copy)
{
    if (!copy.summary)
        return;
    report(sim.comm, copy.step, take_summary(copy.summary));
    check(gdrt_wait(copy.returned, GDRT_FOREVER)); /* the copy is ours again */
    gdrt_release(copy.returned);
    check(cudaFree(copy.particles));
    copy = {};
}

static void analyse_in_the_background(const simulation &sim, int step, snapshot &copy)
{
    finish_analysis(sim, copy);
    copy.step = step;
    check(cudaMalloc(&copy.particles, sim.capacity * sizeof(particle_t)));
    copy_particles(sim, copy.particles, sim.particles);
    gdrt_future_t *published = publish(sim, copy.particles);
    copy.summary = submit_analysis(sim.rt, published);
    copy.returned = gdrt_withdraw(published);
}

static void set_up(simulation &sim, int n_particles)
{
    MPI_Comm_rank(sim.comm, &sim.rank);
    MPI_Comm_size(sim.comm, &sim.n_ranks);
    check(cudaStreamCreateWithFlags(&sim.stream, cudaStreamNonBlocking));
    check(gdrt_exchange_new(sim.rt, sim.comm, &sim.exchange));
    sim.count = first_count(n_particles, sim.rank, sim.n_ranks);
    make_room(sim);
    create_kernel<<<BLOCKS, THREADS, 0, sim.stream>>>(sim.particles, sim.count, sim.rank,
                                                      sim.n_ranks);
    check(cudaGetLastError());
}

static void tear_down(simulation &sim)
{
    check(cudaStreamSynchronize(sim.stream)); /* it may still copy from the exchange's items */
    gdrt_exchange_free(sim.exchange);
    check(cudaFree(sim.particles));
    check(cudaFree(sim.owners));
    check(cudaStreamDestroy(sim.stream));
}

static void simulate(gdrt_t *rt, MPI_Comm comm, options_t options)
{
    simulation sim{};
    snapshot copy{};
    sim.rt = rt;
    sim.comm = comm;
    set_up(sim, options.n_particles);
    for (int step = 1; step <= options.n_steps; step++) {
        advance(sim);
        redistribute(sim);
        if (step % STEPS_PER_SNAPSHOT != 0)
            continue;
        if (options.n_workers > 0)
            analyse_in_the_background(sim, step, copy);
        else
            analyse_in_a_phase(sim, step);
    }
    finish_analysis(sim, copy);
    report_overflows(comm, sim.n_overflows);
    tear_down(sim);
}

/* The application's own choice, which gdrt_start adopts. A node's ranks take its GPUs in turn. */
static void choose_gpu()
{
    MPI_Comm node;
    int local_rank, n_gpus;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm_free(&node);
    check(cudaGetDeviceCount(&n_gpus));
    check(cudaSetDevice(local_rank % n_gpus));
}

static gdrt_t *start_runtime(gdrt_role_t role)
{
    gdrt_kind_desc_t kind{};
    kind.struct_size = sizeof kind;
    kind.name = "analyse";
    kind.cuda = analyse;
    gdrt_register_kind(&kind);
    gdrt_start_desc_t desc{};
    desc.struct_size = sizeof desc;
    desc.role = role;
    gdrt_t *rt;
    check(gdrt_start(MPI_COMM_WORLD, &desc, &rt));
    return rt;
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    const options_t options = read_options(argc, argv);
    choose_gpu();
    int rank, n_ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    const bool simulates = rank < n_ranks - options.n_workers;
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, simulates, rank, &comm);

    gdrt_role_t role = GDRT_ROLE_HYBRID;
    if (options.n_workers > 0)
        role = simulates ? GDRT_ROLE_CLIENT : GDRT_ROLE_WORKER;
    gdrt_t *rt = start_runtime(role);
    if (simulates)
        simulate(rt, comm, options);
    check(gdrt_stop(rt)); /* a worker runs its tasks in here */

    MPI_Comm_free(&comm);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
