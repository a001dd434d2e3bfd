! Integrates a polynomial over [0, 1]. Its coefficients are broadcast, and a map sums the slices.
module integration
    use gdrt
    implicit none

    integer, parameter :: slices = 16, steps = 10000

    type, bind(c) :: interval
        real(c_double) :: from, to
    end type

contains

    integer(c_int) function integrate_slice(task) bind(c) result(status)
        type(c_ptr), value :: task
        type(interval), pointer :: slice
        real(c_double), pointer :: coefficients(:)
        real(c_double) :: area, width, x
        type(c_ptr) :: address
        integer(c_size_t) :: bytes
        integer :: step, power

        call c_f_pointer(gdrt_task_args(task), slice)
        if (slice%to < slice%from) then
            status = gdrt_task_fail(task, "the interval runs backwards")
            return
        end if
        status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, address, bytes)
        if (status /= GDRT_OK) return
        call c_f_pointer(address, coefficients, [bytes / c_sizeof(x)])

        area = 0
        width = (slice%to - slice%from) / steps
        do step = 1, steps
            x = slice%from + (step - 0.5_c_double) * width
            area = area + width * sum([(coefficients(power + 1) * x**power, power=0, size(coefficients) - 1)])
        end do
        status = gdrt_task_return(task, area, c_sizeof(area))
    end function

    integer function drive(rt)
        type(c_ptr), intent(in) :: rt
        real(c_double), parameter :: coefficients(3) = [1, 2, 3]
        type(interval) :: intervals(slices)
        real(c_double) :: areas(slices)
        type(c_ptr) :: shared, futures(slices)
        integer :: i

        intervals = [(interval(real(i - 1, c_double) / slices, real(i, c_double) / slices), i=1, slices)]
        shared = gdrt_broadcast(rt, coefficients, c_sizeof(coefficients))
        drive = gdrt_map(rt, "integrate_slice", futures, intervals, c_sizeof(intervals(1)), inputs=[shared])
        call gdrt_release(shared)

        if (drive == GDRT_OK) drive = gdrt_gather(futures, areas, c_sizeof(areas))
        if (drive == GDRT_OK) then
            print "(f8.6)", sum(areas)
        else
            print "(a)", gdrt_last_error()
        end if
        call gdrt_release_all(futures)
    end function

end module

program integrate
    use gdrt
    use integration
    implicit none
    integer :: status
    call gdrt_register("integrate_slice", integrate_slice)
    status = gdrt_main(drive)
    if (status /= 0) stop status ! 75 tells a job script to go on later
end program
